"""Tables with group columns, made up or real, for `fit_accuracy.py` and `fit_scale.py`."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import sheafdgl as sd


@dataclass(frozen=True)
class Problem:
    """A cell of a group column, or of tags, lists its names with semicolons."""

    table: pd.DataFrame  # with the columns "id" and `label`
    label: str
    groups: list[str]
    metric: str
    time: str | None = None


def fraud(seed: int, size: int = 12_000, share: float = 0.03) -> Problem:
    """Accounts, of which most frauds are in rings that reuse a few devices, cards and addresses.

    Households and public places share them too, and a ring's resources also reach the innocent.
    """
    random = np.random.default_rng(seed)
    is_fraud = random.random(size) < share
    rings = max(2, round(share * size / 14))
    ring = random.integers(rings, size=size)
    in_ring = is_fraud & (random.random(size) < 0.85)
    ring_day = random.uniform(0, 730, rings)[ring] + random.normal(0, 150, size)
    day = np.where(in_ring, ring_day % 730, random.uniform(0, 730, size))
    table = {
        "id": np.char.add("a", np.arange(size).astype(str)),
        "opened": (np.datetime64("2023-01-01") + day.astype(int)).astype(str),
        "age": (random.normal(42, 13, size) - 5 * is_fraud).clip(18, 90).astype(int),
        "amount": np.exp(random.normal(4, 1, size) + 0.55 * is_fraud).round(2),
        "email_days": (random.exponential(900, size) * np.where(is_fraud, 0.6, 1)).astype(int),
        "channel": np.where(random.random(size) < 0.45 + 0.2 * is_fraud, "web", "app"),
    }
    household = random.integers(size // 2, size=size)
    for name, shared, reused in (("device", 0.5, 0.5), ("card", 0.25, 0.4), ("address", 0.8, 0.4)):
        value = np.where(random.random(size) < shared, household, size + np.arange(size))
        public = 2 * size + random.integers(max(size // 80, 1), size=size)
        value = np.where(random.random(size) < 0.08, public, value)
        of_ring = 3 * size + 3 * ring + random.integers(3, size=size)
        value = np.where(random.random(size) < np.where(in_ring, reused, share / 5), of_ring, value)
        value = random.permutation(4 * size)[value]
        table[name] = np.char.add(name[:2], value.astype(str)).astype(object)
    table["card"][random.random(size) < 0.05] = None
    frame = pd.DataFrame(table | {"fraud": is_fraud.astype(int)}).sort_values(
        "opened", kind="stable"
    )
    return Problem(frame, "fraud", ["device", "card", "address"], "average-precision", "opened")


def noise(seed: int, size: int = 8_000) -> Problem:
    """Two classes that follow from the own columns. The groups say nothing."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(size, 6))
    odds = 1.5 * x[:, 0] * x[:, 1] + 2 * np.sin(2 * x[:, 2]) + (x[:, 3] > 0.5) + 0.5 * x[:, 4]
    table = pd.DataFrame(x.round(3)).add_prefix("x").assign(id=range(size))
    for name, count in (("few", 40), ("some", size // 15), ("many", size // 3)):
        table[name] = random.integers(count, size=size).astype(str)
    table["y"] = (odds + random.logistic(size=size) > 0).astype(int)
    return Problem(table, "y", ["few", "some", "many"], "accuracy")


def rents(seed: int, size: int = 8_000) -> Problem:
    """A rent follows from the flat, its street and landlord, and the sizes of the flats around."""
    random = np.random.default_rng(seed)
    street, landlord = (
        random.choice(n, size, p=random.dirichlet(np.ones(n))) for n in (size // 10, size // 6)
    )
    agency = random.integers(40, size=size)
    wealth = random.normal(size=size // 10)[street]
    area = np.exp(4.2 + 0.15 * wealth + 0.3 * random.normal(size=size))
    year, floor = random.integers(1900, 2024, size), random.integers(8, size=size)
    has_lift = random.random(size) < 0.5
    rate = 0.12 * wealth + 0.08 * random.normal(size=size)[street] + 0.1 * np.abs(year - 1970) / 50
    rate += 0.1 * random.normal(size=size)[landlord] + 0.04 * random.normal(size=40)[agency]
    rate += 0.02 * floor * np.where(has_lift, 1, -1) + 0.08 * random.normal(size=size)
    table = {
        "id": range(size),
        "area": area.round(),
        "year": year,
        "floor": floor,
        "lift": has_lift,
    }
    groups = {"street": street, "landlord": landlord, "agency": agency}
    table |= {name: values.astype(str) for name, values in groups.items()}
    table["rent"] = (25 * area**0.85 * np.exp(rate)).round(2)
    return Problem(pd.DataFrame(table), "rent", list(groups), "rmse")


def tags(seed: int, size: int = 6_000, count: int = 8) -> Problem:
    """A post's tags follow from its authors' interests, its forum, and weakly its own columns."""
    random = np.random.default_rng(seed)
    circle = random.integers(size // 40, size=size)
    interests = random.normal(size=(size // 40, 1, count)) + random.normal(
        size=(size // 40, 12, count)
    )
    authors = [random.choice(12, random.integers(1, 4), replace=False) for _ in range(size)]
    forum, x = random.integers(60, size=size), random.normal(size=(size, 6))
    odds = np.array(
        [interests[c, chosen].mean(0) for c, chosen in zip(circle, authors, strict=True)]
    )
    odds = 1.2 * odds + 0.6 * random.normal(size=(60, count))[forum] - 2.5
    odds += 0.4 * np.tanh(x) @ random.normal(size=(6, count)) + random.logistic(size=odds.shape)
    has = (odds > 0) | (odds == odds.max(1, keepdims=True))
    table = pd.DataFrame(x.round(3)).add_prefix("x").assign(id=range(size), forum=forum.astype(str))
    table["authors"] = [_listed(12 * c + chosen) for c, chosen in zip(circle, authors, strict=True)]
    table["tags"] = [_listed(np.flatnonzero(row), "t") for row in has]
    return Problem(table, "tags", ["authors", "forum"], "average-precision")


def mag(seed: int) -> Problem:
    """Papers, by their authors alone, in ten conferences (Amburg, Veldt and Benson, 2020)."""
    lines = Path(os.environ["SHEAFDGL_DATA"], "mag-10/colored-MAG.txt").read_text().splitlines()
    table = pd.DataFrame(
        [line.replace(",", ";").split() for line in lines], columns=["authors", "y"]
    )
    return Problem(table.assign(id=table.index), "y", ["authors"], "accuracy")


def dataset(name: str, with_features: bool) -> Problem:
    data = sd.load_dataset(name)
    table = pd.DataFrame({"id": range(data.graph.num_nodes), "y": data.labels})
    of_node = pd.Series(data.graph.hyperedge).groupby(data.graph.node.numpy())
    table["groups"] = of_node.agg(_listed)
    if with_features:
        table = table.join(pd.DataFrame(data.features.to_dense().numpy()).add_prefix("word"))
    return Problem(table, "y", ["groups"], "accuracy")


def _listed(numbers: np.ndarray, prefix: str = "") -> str:
    return ";".join(f"{prefix}{number}" for number in numbers)


PROBLEMS = {
    "fraud": fraud,
    "rents": rents,
    "tags": tags,
    "mag-10": mag,
    "cora-ca": lambda seed: dataset("cora-ca", with_features=True),
    "congress": lambda seed: dataset("congress", with_features=False),
    "noise": noise,
}
