"""Reading the benchmarks' pickles without letting them run code."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

# NumPy's own rebuilders, which have moved between versions.
_reconstruct, _scalar = np.zeros(0).__reduce__()[0], np.int64(0).__reduce__()[0]

# Each under the name in the published files, and under today's.
ALLOWED = {
    "scipy.sparse.csr.csr_matrix": csr_matrix,
    "scipy.sparse._csr.csr_matrix": csr_matrix,
    "numpy.core.multiarray._reconstruct": _reconstruct,
    "numpy._core.multiarray._reconstruct": _reconstruct,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "__builtin__.set": set,
    "builtins.set": set,
}


class _Restricted(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return ALLOWED[f"{module}.{name}"]


def read_pickle(path: Path) -> Any:
    try:
        return _Restricted(io.BytesIO(path.read_bytes()), encoding="latin1").load()
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(f"{path.name} was refused: {error}") from error
