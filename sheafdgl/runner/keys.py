"""What a stored run is found by: all that could change its numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError

from sheafdgl.registry.config import Config
from sheafdgl.runner.planning import portable
from sheafdgl.runner.provenance import Code, fingerprint, hash_file, library_versions

Ingredients = dict[str, Any]

RELEASE = "0.1.0"  # whose steps this code repeats to rounding, as tests/promises checks
_RELEASED_CORE = "35e8be709e50d824d8864f517bc8917b3bec265e31d43e07ea70df1fff4a5430"
_RELEASED_PLUGINS = "f9ce9514c2af5ba8d98df55afdaa9402341275207b2285adfd7c83d56b014a71"
_RELEASED_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["laplacian", "maps", "hyperedge_features", "dataset"]),
    **dict.fromkeys(["input_dropout", "incidence_dropout", "weight_decay", "group_lasso"], 0.0),
    **dict.fromkeys(["sheaf_per_layer", "self_loops", "record_energy"], False),
    "stalk": 4,
    "channels": 16,
    "layers": 2,
    "dropout": 0.5,
    "normalization": "none",
    "epochs": 100,
    "lr": 0.01,
    "consistency": 0.0,
    "weight_averaging": 0.0,
    "patience": 0,
    "fused": True,
    "batch_size": 0,
    "precision": "float32",
    "select_by": "accuracy",
    "sampling": {"hops": 1, "hyperedges": 32, "members": 32},
    "split": {"train": 0.5, "valid": 0.25},
}


@dataclass(frozen=True)
class Key:
    recipe: str  # the hash of the settings, the code and the libraries' versions
    seed: int
    data: str  # the hash of the dataset and the split

    def __str__(self) -> str:
        return f"{self.recipe}-{self.seed}-{self.data}"


def short_hash(value: Any) -> str:
    return fingerprint(value)[:20]


def recipe(config: Config, code: Code) -> Ingredients | None:
    """All that decides a run's numbers, but for its seed and data. None if that cannot be known.

    Settings and options at their defaults are left out, so that a new one changes no key.
    """
    plugins = code.plugins(config)
    if not code.vouches_for(plugins):
        return None
    try:
        settings = portable(config, code, exclude_defaults=True)
    except (PydanticSerializationError, TypeError):  # an option is an object made in Python
        return None
    return {
        "settings": {k: v for k, v in settings.items() if k not in ("model", "runs", "seed")},
        "code": {kind: source.sha256 for kind, source in code.sources(config).items()},
        "files": {
            f"{plugin.kind}.{name}": hash_file(value)
            for plugin in plugins
            for name, value in getattr(config, plugin.kind).options.items()
            if plugin.kind != "dataset" and isinstance(value, Path) and value.is_file()
        },
        "libraries": library_versions(),
    }


def as_released(recipe: Ingredients, config: Config, code: Code) -> Ingredients:
    """As the first release wrote it. If it needs anything newer, it matches nothing stored."""
    settings, hashes = _RELEASED_DEFAULTS | recipe["settings"], dict(recipe["code"])
    settings |= {
        table: _RELEASED_DEFAULTS[table] | settings[table] for table in ("sampling", "split")
    }
    hashes |= {p.kind: _RELEASED_PLUGINS for p in code.plugins(config) if p.origin == "sheafdgl"}
    if settings.get("task") == {"name": "node-classification"}:
        del settings["task"], hashes["task"]
    return recipe | {
        "settings": settings,
        "code": hashes | {"core": _RELEASED_CORE},
        "libraries": recipe["libraries"] | {"sheafdgl": RELEASE},
    }
