"""The earlier versions of a saved model, and the steps from each to the next."""

import json
from copy import deepcopy
from dataclasses import asdict

import pyarrow as pa
import safetensors.torch
from torch import Tensor

from sheafdgl.formats import Document, Format
from sheafdgl.tabular.rows import pack_ids
from sheafdgl.tasks.measures import Measure
from sheafdgl.tasks.metrics import METRICS
from sheafdgl.tasks.targets import IMBALANCED

FIRST_WITH_CHECKSUM = 4  # of `model.json` itself


def _one_of_several_members(document: Document) -> Document:
    """Version 1 was one network that predicted classes, with no calibration."""
    sizes = ("settings", "in_features", "hyperedge_in_features")
    member = {"name": "network", "view": "plain", "learner": {key: document[key] for key in sizes}}
    names = document["class_names"]
    ensemble = {
        "target": {"objective": "classification", "names": names},
        "blend": {"weights": {"0": 1.0}, "bias": [0.0] * len(names)},
    }
    kept = {key: value for key, value in document.items() if key not in sizes}
    return kept | {"members": [member], "ensemble": document.get("columns") and ensemble}


def _with_a_task(document: Document) -> Document:
    """Version 2 knew the built-in tasks alone, by their objective."""
    if not document.get("ensemble"):
        return document
    document = deepcopy(document)
    ensemble, report = document["ensemble"], document.get("report") or {}
    target, evaluation = ensemble["target"], report.get("evaluation") or {}
    objective = target.pop("objective")
    target["column"] = target.get("column") or ""
    if len(counts := list(map(sum, evaluation.get("confusion", ())))) == 2:
        target["positive"] = int(counts[1] < IMBALANCED * sum(counts))
    ensemble["task"], ensemble["objective"] = {"name": f"node-{objective}"}, objective
    ensemble["metric"] = report.get("metric", "accuracy")
    floors = {"regression": "mean value", "multilabel": "usual tags"}
    report["floor"] = floors.get(objective, "majority class")
    report["level"] = document["columns"].get("level", "node")
    report.setdefault("task", "node-classification")
    return document


def _with_a_schema(document: Document) -> Document:
    """Version 3 kept only a separator for each group column, and two copies of its scores."""
    document = deepcopy(document)
    if schema := document.pop("columns", None):
        flat = schema.pop("flat", None) or {"separators": {}, "id_column": None}
        marks = flat["separators"]
        groups = {name: {"separator": mark, "entities": False} for name, mark in marks.items()}
        document["tables"] = schema | {"groups": groups, "id_column": flat["id_column"]}
    document.setdefault("batching", {}).setdefault("sampling", {}).setdefault("beyond", 0)
    for network in (m["learner"] for m in document["members"] if isinstance(m["learner"], dict)):
        if (labels := network.pop("label_columns", None)) is not None:  # they were features
            network["settings"]["known_hidden"], network["known_features"] = 64, labels
            network["in_features"] -= labels
    if report := document.get("report"):
        document["report"] = _flat_report(report)
    return document


def _flat_report(report: Document) -> Document:
    def defined(scores: Document | None) -> Document:
        return {k.replace("-", "_"): x for k, x in (scores or {}).items() if x is not None}

    candidates = report.get("candidates") or [
        {"name": report["name"], "view": "plain", "test": report["model"], "weight": 1.0},
        *([{"name": "mlp", "view": "own", "test": report["mlp"]}] if report["mlp"] else []),
    ]
    floors = "logistic", "linear", "boosted-trees", "extra-trees"
    if networks := [
        one for one in candidates if one["name"] not in floors and one.get("ran", True)
    ]:
        best = min(networks, key=lambda one: (one["view"] != "plain", not one.get("weight")))
        best["epochs"] = report["best_epoch"]
    for one in candidates:
        one["test"] = defined(one["test"]) or None

    metric, evaluation = report.get("metric", "accuracy"), report.get("evaluation") or {}
    builtin = {name.replace("-", "_"): name for name in METRICS}
    names = dict.fromkeys([metric, *(builtin.get(key, key) for key in report["model"] or ())])
    measures = [
        Measure.of(name) if name in METRICS else Measure(name, percent=name in report["shares"])
        for name in names
    ]
    dropped = "shares", "best_epoch", "mlp", "mlp_sees_structure", "evaluation"
    return {
        "rows": report["test_nodes"] if report["model"] else 0,
        **{k: evaluation[k] for k in ("rows", "names", "calibration_error") if k in evaluation},
        **{k: evaluation[k] for k in ("confusion", "curves") if k in evaluation},
        **{key: value for key, value in report.items() if key not in dropped},
        "metric": metric,
        "measures": [asdict(measure) for measure in measures],
        "model": defined(report["model"]),
        "majority": defined(report["majority"]),
        "candidates": candidates,
    }


VERSIONS = Format("saved model", (_one_of_several_members, _with_a_task, _with_a_schema))


def upgrade_files(files: dict[str, bytes], stored: Document) -> dict[str, bytes]:
    """The other files in the current version, given the `model.json` that they came with."""
    files = dict(files)
    about = json.loads(files.get("rows.json", "{}"))
    if "nodes" in about:  # version 2 listed the ids in JSON
        tensors = safetensors.torch.load(files["rows.safetensors"])
        for what in ("nodes", "hyperedges"):
            tensors |= pack_ids(what, pa.array(about.pop(what), pa.string()))
        files["rows.safetensors"] = safetensors.torch.save(tensors)
        files["rows.json"] = json.dumps(about).encode()
    for number, member in enumerate(stored.get("members", ())):
        if isinstance(old := member["learner"], dict) and old.get("label_columns") is not None:
            name = f"weights-{number}.safetensors" if number else "weights.safetensors"
            weights = _with_a_bypass(safetensors.torch.load(files[name]), old["label_columns"])
            files[name] = safetensors.torch.save({k: x.clone() for k, x in weights.items()})
    return files


def _with_a_bypass(old: dict[str, Tensor], labels: int) -> dict[str, Tensor]:
    """Versions 2 and 3 had the label columns last among the features, and an MLP beside."""
    first, bias = old["beside.0.weight"], old["beside.0.bias"]
    own = len(first) - labels
    weights = {k.removeprefix("network."): x for k, x in old.items() if k.startswith("network.")}
    for name, values in weights.items():  # the features' readers had zeros for the labels
        is_shut = values.ndim == 2 and len(values) == len(first) and not values[own:].any()
        if is_shut and name.startswith(("encoder.", "hyperedge_features.")):
            weights[name] = values[:own]
    return weights | {
        **{name: values for name, values in old.items() if name.startswith("units.")},
        "bypass.from_features.weight": first[:own],
        "bypass.from_features.bias": bias,
        "bypass.from_known.weight": first[own:],
        "bypass.from_known.bias": bias * 0,
        "bypass.output.weight": old["beside.3.weight"],
        "bypass.output.bias": old["beside.3.bias"],
    }
