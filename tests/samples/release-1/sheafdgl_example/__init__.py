"""The hooks. They name their classes as text, so that listing the plugins imports no torch."""

import sheafdgl as sd


@sd.hookimpl
def sheafdgl_backbones() -> dict[str, str]:
    return {"gated": "sheafdgl_example.gated:Gated"}


@sd.hookimpl
def sheafdgl_laplacians() -> dict[str, str]:
    return {"soft-furthest": "sheafdgl_example.soft_furthest:SoftFurthest"}
