"""What a program can rely on, described as JSON.

`python -m tests.promises.surface FILE` records it at a release. The tests then hold every later
version to that file.
"""

import inspect
import json
import re
import sys
from pathlib import Path

import click
import torch

import sheafdgl as sd
from sheafdgl.cli import main
from sheafdgl.plugin_system.catalog import Catalog

TWINS = ["hypergnn", "hypergcn", "ed-hnn", "unigcnii", "hnhn", "alldeepsets", "allsettransformer"]
MODELS = ["mlp", "hcha", "hypernd", *(prefix + name for name in TWINS for prefix in ("", "sheaf-"))]
VARIANTS = [
    *(f"maps={name}" for name in ("low-rank", "general", "orthogonal", "attention")),
    *(f"hyperedge_features={name}" for name in ("input-mean", "mlp-mean", "cp", "given")),
    *(f"laplacian={name}" for name in ("nonlinear", "linear-indefinite")),
]


def parameters(function):
    """Like "x", "*rest" and "*name=3", where a single star before a default means keyword-only."""
    described = []
    for p in inspect.signature(function).parameters.values():
        star = {p.VAR_POSITIONAL: "*...", p.VAR_KEYWORD: "**...", p.KEYWORD_ONLY: f"*{p.name}"}
        default = "" if p.default is p.empty else "=" + re.sub(r" at 0x\w+", "", repr(p.default))
        described.append(star.get(p.kind, p.name) + default)
    return described


def members(owner):
    ours = [base for base in owner.__mro__ if base.__module__.startswith("sheafdgl")]
    declared = (vars(base) | vars(base).get("__annotations__", {}) for base in ours)
    return sorted({name for names in declared for name in names if not name.startswith("_")})


def names():
    """Each public name and member, with its parameters if it is a function or a class."""
    found = {}
    for prefix, module in {"": sd, "nn.": sd.nn, "io.": sd.io, "testing.": sd.testing}.items():
        for name in module.__all__:
            value = getattr(module, name)
            is_class = inspect.isclass(value)
            plain_error = (
                is_class and issubclass(value, Exception) and "__init__" not in vars(value)
            )
            has_signature = (is_class and not plain_error) or inspect.isfunction(value)
            found[prefix + name] = parameters(value) if has_signature else None
            for member in members(value) if is_class else []:
                method = getattr(value, member, None)
                routine = inspect.isfunction(method) or inspect.ismethod(method)
                found[f"{prefix}{name}.{member}"] = parameters(method) if routine else None
    return found | {f"limits.{name}": None for name in vars(sd.limits) if name.isupper()}


def flags(command=main, path="sheafdgl"):
    """Each command's flags and arguments, with the words that they accept, if those are listed."""
    found = {
        f"{path} {spelling if isinstance(p, click.Option) else f'<{position}>'}": {
            "takes_value": not getattr(p, "is_flag", False),
            "repeats": p.multiple or p.nargs == -1,
            "required": p.required,
            "choices": list(getattr(p.type, "choices", [])),
        }
        for kind in (click.Argument, click.Option)
        for position, p in enumerate(p for p in command.params if isinstance(p, kind))
        for spelling in p.opts + p.secondary_opts
    }
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= flags(command.get_command(context, name), f"{path} {name}")
    return found


def plugins():
    return {
        f"{plugin.kind} {plugin.name}": {n: o.default_text for n, o in plugin.options.items()}
        for plugin in Catalog()
        if plugin.origin == "sheafdgl"
    }


def network(name):
    """The keys and shapes of a model's weights, and its logits when they hold fixed values."""
    settings = dict([name.split("=")]) if "=" in name else {}
    model = sd.build_model(
        "sheaf-hypergnn" if settings else name,
        3,
        2,
        hyperedge_in_features=1,
        channels=4,
        **settings,
    )
    weights = model.double().eval().state_dict()
    for k, key in enumerate(sorted(weights)):
        waves = torch.arange(weights[key].numel(), dtype=torch.float64).square().add(k).sin()
        weights[key].copy_(waves.view_as(weights[key]) / 2)
    graph = sd.Hypergraph.from_hyperedges(
        [[0, 1, 2], [2, 3], [0, 1, 3, 4]], 6, [1, 2, 0.5], [[1], [0], [-1]]
    )
    logits = model(graph, torch.arange(18.0, dtype=torch.float64).view(6, 3).cos())
    return {
        "weights": {key: list(value.shape) for key, value in weights.items()},
        "logits": [round(value, 9) for value in logits[:, 0].tolist()],
    }


def record():
    return {
        "names": names(),
        "flags": flags(),
        "plugins": plugins(),
        "networks": {name: network(name) for name in MODELS + VARIANTS},
        "checksums": {name: sd.load_dataset(name).checksum() for name in ("karate", "synthetic")},
    }


def dump(sections):
    """JSON with one line for each promise."""

    def lines(section):
        return ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in section.items())

    return "{\n" + ",\n".join(f' "{k}": {{\n{lines(v)}\n }}' for k, v in sections.items()) + "\n}\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(dump(record()))
