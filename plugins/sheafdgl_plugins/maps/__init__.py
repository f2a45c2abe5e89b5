"""Predictors of restriction maps."""

import sheafdgl as sd


@sd.hookimpl
def sheafdgl_maps() -> dict[str, str]:
    return {
        "trivial": f"{__name__}.trivial:Trivial",
        "diagonal": f"{__name__}.diagonal:Diagonal",
        "low-rank": f"{__name__}.low_rank:LowRank",
        "general": f"{__name__}.general:General",
        "orthogonal": f"{__name__}.orthogonal:Orthogonal",
        "attention": f"{__name__}.attention:Attention",
        "directional": f"{__name__}.directional:Directional",
        "by-role": f"{__name__}.by_role:ByRole",
    }
