"""What the page's datasets, models and experiments are called."""

DATASETS = {
    "cora": "Cora",
    "citeseer": "Citeseer",
    "cora-ca": "Cora-CA",
    "senate": "Senate",
    "house": "House",
    "congress": "Congress",
}
ALPHAS = range(1, 8)
TUNED_BACKBONES = ["hypergnn", "hypergcn", "ed-hnn"]
OTHER_BACKBONES = ["unigcnii", "hnhn", "alldeepsets", "allsettransformer"]


def with_twins(backbones: list[str]) -> list[str]:
    return [model for name in backbones for model in (f"sheaf-{name}", name)]


TUNED = [*with_twins(TUNED_BACKBONES), "mlp"]
UNTUNED = [*with_twins(OTHER_BACKBONES), "hcha", "hypernd"]


def cell(entry: str, base: str, *labels: str) -> str:
    """The cell of the grid `paper/ENTRY` that extends `base`."""
    return ",".join([f"paper/{entry}/extends={base}", *labels])


def at_alpha(model: str, alpha: int, entry: str = "table-3") -> str:
    return cell(entry, f"synthetic-1/{model}", f"dataset.alpha={alpha}")
