"""Turning a user's members, names, weights and features into tensors, or saying what is wrong."""

import numbers
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafdgl.errors import DataError, InvalidValueError
from sheafdgl.hypergraph.columns import Deferred, defer, evaluate
from sheafdgl.hypergraph.tracing import dense, is_traced


def flatten(hyperedges: Iterable[Iterable[int]]) -> tuple[list[Any], Tensor, int]:
    """Return every member in turn, the hyperedge of each, and the number of hyperedges."""
    _refuse_matrices(hyperedges)
    if isinstance(hyperedges, dict | str) or not isinstance(hyperedges, Iterable):
        raise DataError(f"Hyperedges must be a list of lists, not {type(hyperedges).__name__}.")
    lists = []
    for position, members in enumerate(hyperedges):
        plain = members.tolist() if hasattr(members, "tolist") else members
        if not isinstance(plain, Iterable):
            raise DataError(f"Hyperedge {position} must be a list of nodes, not {plain!r}.")
        lists.append(list(plain))
    owner = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
    return list(chain.from_iterable(lists)), torch.from_numpy(owner), len(lists)


def _refuse_matrices(given: Any) -> None:
    """Refuse an incidence matrix or a hyperedge index, whose rows would pass for members."""
    is_sparse = hasattr(given, "tocoo") or getattr(given, "layout", torch.strided) != torch.strided
    if not is_sparse:
        if not isinstance(given, Tensor | np.ndarray) or given.ndim != 2 or given.dtype == object:
            return
        table = np.sort(given.cpu().numpy() if isinstance(given, Tensor) else given, axis=1)
        if not (table[:, 1:] == table[:, :-1]).any():  # no row lists a member twice
            return
    if is_sparse or np.isin(table, (0, 1)).all():
        raise DataError(
            "This looks like an incidence matrix, which Hypergraph.from_matrix reads. For a "
            "[2,I] index use from_hyperedge_index, and for lists of members pass .tolist()."
        )
    if len(table) == 2:
        raise DataError(
            "This looks like a [2,I] index, which Hypergraph.from_hyperedge_index reads. If its "
            "rows are two hyperedges, pass .tolist()."
        )


def rows(values: Tensor, expected: int, owner: str) -> Tensor:
    if values.shape[:1] != (expected,):
        raise InvalidValueError(
            f"Expected one row per {owner}, shape [{expected}, ...], got {list(values.shape)}."
        )
    return values


def mask(keep: Any, size: int, owner: str) -> Tensor:
    if not isinstance(keep, Tensor) or keep.dtype != torch.bool or keep.ndim != 1:
        raise InvalidValueError(f"keep must be a tensor of one bool for each {owner}.")
    return rows(keep, size, owner)


def mark_aligned(values: Tensor) -> Tensor:
    """Record that a tensor follows the sorted incidences, so that `Dataset` need not ask."""
    if not is_traced():
        values.follows_incidences = True  # type: ignore[attr-defined]
    return values


def selection(chosen: Any, size: int, owner: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the rows that a mask or a list chooses, and each row's place among them, or −1."""
    if chosen is None:
        chosen = torch.arange(size)
    if not isinstance(chosen, Tensor):
        chosen = torch.tensor(np.array(chosen))
    if chosen.dtype == torch.bool and chosen.ndim == 1:
        chosen = rows(chosen, size, owner).nonzero().flatten()
    is_whole = chosen.ndim == 1 and not (len(chosen) and chosen.is_floating_point())
    chosen = chosen.to(device, torch.long)
    known = chosen[chosen != -1]
    if not is_whole or ((known < 0) | (known >= size)).any() or len(known.unique()) < len(known):
        raise InvalidValueError(
            f"Choose {owner}s by a mask, or by distinct whole numbers below {size}."
        )
    place = chosen.new_full([size], -1)
    place[known] = (chosen != -1).nonzero().flatten()
    return chosen, place


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Sort names alphabetically, but with whole numbers by their size, and "tail" before "head"."""
    return tuple(sorted(names, key=lambda n: (n != "tail", n.zfill(20) if n.isdigit() else n)))


def codes(values: Any, expected: int, what: str) -> tuple[Tensor, tuple[str, ...]]:
    """Encode names as codes from 0, or −1 for None and NaN, and list the name of each code."""
    import pandas as pd

    is_flat = hasattr(values, "__len__") and getattr(values, "ndim", 1) == 1
    if isinstance(values, list | tuple):
        is_flat = not {list, tuple} & set(map(type, values))
    if isinstance(values, str) or not is_flat or len(values) != expected:
        raise DataError(f"Expected a flat list of {expected} {what}.")
    given = pd.Categorical(values.cpu().numpy() if isinstance(values, Tensor) else values)
    texts = list(map(str, given.categories))
    place = {name: code for code, name in enumerate(in_order(set(texts)))}
    return torch.from_numpy(np.array([*map(place.get, texts), -1])[given.codes]), tuple(place)


def times(values: Any, hyperedges: int) -> Tensor:
    """Copy whole numbers as int64, other numbers as float64, and datetimes as nanoseconds."""
    import pandas as pd

    if isinstance(values, Tensor):
        values = (values.double() if values.is_floating_point() else values).numpy(force=True)
    if not pd.api.types.is_list_like(values) or np.shape(values) != (hyperedges,):
        raise DataError(f"Expected a flat list of {hyperedges} times, one for each hyperedge.")
    given = pd.Series(values).infer_objects()
    if len(missing := np.flatnonzero(given.isna())):
        raise DataError(f"Hyperedge {missing[0]} has no time. Give it one, or leave it out.")
    kind = pd.api.types.infer_dtype(given)
    if kind in ("datetime64", "datetime", "date"):
        try:
            given = pd.to_datetime(given, utc=True).dt.as_unit("ns").astype("int64")
        except pd.errors.OutOfBoundsDatetime:
            raise DataError("Datetimes must lie between 1678 and 2261. Use numbers.") from None
    elif kind in ("floating", "empty"):
        return torch.from_numpy(given.to_numpy(np.float64).copy())
    elif kind != "integer" or not given.between(-(2**63), 2**63 - 1).all():
        raise DataError(
            f"Times must be numbers of 64 bits or datetimes, not {given.iloc[0]!r} and its like. "
            "pandas.to_datetime reads text."
        )
    return torch.from_numpy(given.to_numpy(np.int64).copy())


def unnested(values: Any, hyperedge: Tensor) -> Any:
    """Flatten values that have a list for each hyperedge. Those of any other shape stay."""
    if not isinstance(values, list | tuple) or len(values) == len(hyperedge):
        return values
    if not all(isinstance(row, list | tuple) for row in values):
        return values
    sizes = hyperedge.bincount().tolist()  # which leaves out empty hyperedges at the end
    fits = [len(row) for row in values[: len(sizes)]] == sizes
    return list(chain.from_iterable(values)) if fits else values


def count(value: Any, name: str) -> int:
    number = _whole(value)
    if number is None:
        raise DataError(f"{name} must be a whole number from 0 up, not {value!r}.")
    return number


def indices(values: Any, end: int | None) -> tuple[Tensor, tuple[int, Any] | None]:
    """Copy `values` as int64, with the position and value of the first outside range(end)."""
    end = 2**63 if end is None else end
    if isinstance(values, Tensor):
        values = values.cpu().numpy()
    if not isinstance(values, np.ndarray):
        values = list(values)
        if set(map(type, values)) <= {int}:
            with suppress(OverflowError):
                values = np.array(values, np.int64)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.ndim == 1:
        wrong = np.flatnonzero((values < 0) | (values >= end))
        fault = (int(wrong[0]), values[wrong[0]].item()) if len(wrong) else None
        return torch.from_numpy(values.astype(np.int64)), fault
    whole = []
    for position, value in enumerate(values.tolist() if isinstance(values, np.ndarray) else values):
        number = _whole(value)
        if number is None or number >= end:
            return torch.from_numpy(np.zeros(0, np.int64)), (position, value)
        whole.append(number)
    return torch.from_numpy(np.array(whole, np.int64)), None


def _whole(value: Any) -> int | None:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return None
    return int(value) if value >= 0 and value % 1 == 0 else None  # type: ignore[call-overload,operator]


def floats(values: Any, name: str) -> Tensor:
    """Convert to float32, unless `values` is a float64 tensor, or floats mapped from a file."""
    if isinstance(values, Tensor):
        if not is_traced() and values.is_inference():  # which could not be trained on
            values = values.clone()
        return values if values.dtype == torch.float64 else values.float()
    if isinstance(values, np.memmap) and values.dtype in (np.float16, np.float32, np.float64):
        with warnings.catch_warnings(action="ignore"):  # that it is read-only; we never write
            return torch.from_numpy(values)
    try:
        return torch.from_numpy(np.array(values, dtype=np.float32))
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numbers: {error}.") from None


def column(values: Any, device: torch.device | str = "cpu") -> Tensor | Deferred:
    """Copy checked numbers for a hypergraph to keep. Learnt ones are followed instead."""
    return defer(_copy, values, device)


def _copy(values: Any, device: torch.device | str) -> Tensor:
    return dense(floats(values, "Values")).to(device, copy=True)


def weights(values: Any, hyperedges: int, device: torch.device | str = "cpu") -> Tensor | Deferred:
    if values is None:
        return torch.ones(hyperedges, dtype=torch.float32, device=device)
    weight = floats(evaluate(values), "Weights")
    if weight.shape != (hyperedges,):
        raise DataError(
            f"Expected one weight for each of {hyperedges} hyperedges, got shape "
            f"{list(weight.shape)}."
        )
    if not is_traced() and len(wrong := (~(weight.isfinite() & (weight >= 0))).nonzero()):
        first = int(wrong[0])
        raise DataError(
            f"Hyperedge {first} has weight {weight[first].item()}. Weights must be finite and not "
            "negative."
        )
    return column(values, device)


def feature_matrix(values: Any, rows: int, owner: str) -> Tensor:
    """Convert to a finite matrix with one row for each node, hyperedge or incidence."""
    if hasattr(values, "tocoo"):  # SciPy
        entries = values.tocoo()
        where = torch.from_numpy(np.stack([entries.row, entries.col]))
        values = torch.sparse_coo_tensor(
            where, floats(entries.data, "Features"), entries.shape, check_invariants=True
        )
    matrix = floats(values, f"{owner.capitalize()} features")
    if matrix.ndim != 2 or len(matrix) != rows:
        raise DataError(
            f"Expected {owner} features of shape [{rows}, any], got {list(matrix.shape)}."
        )
    if matrix.layout == torch.strided:
        # A sum keeps a NaN or an infinity, and makes no copy of a matrix mapped from a file.
        is_clean = matrix.is_meta or all(p.sum().isfinite() for p in matrix.split(2**16))
        wrong = matrix[:0] if is_clean else (~matrix.isfinite()).nonzero()
    else:
        matrix = matrix.to_sparse_coo().coalesce()
        wrong = matrix.indices().T[~matrix.values().isfinite()]
    if len(wrong):
        row, column = wrong[0].tolist()
        raise DataError(f"Feature {column} of {owner} {row} is not finite. Fill it or drop it.")
    return matrix
