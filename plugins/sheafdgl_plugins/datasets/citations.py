"""The citation benchmarks of Yadati et al. 2019. Features are bags of words."""

from pathlib import Path

from scipy.sparse import csr_matrix

import sheafdgl as sd
from sheafdgl_plugins.datasets.pickles import read_pickle
from sheafdgl_plugins.datasets.sources import published


def cora(data_dir: Path | None) -> sd.Dataset:
    """2,708 papers in 7 classes. A hyperedge holds those that one paper cites."""
    return _load("cora", data_dir)


def citeseer(data_dir: Path | None) -> sd.Dataset:
    """3,312 papers in 6 classes. A hyperedge holds those that one paper cites."""
    return _load("citeseer", data_dir)


def pubmed(data_dir: Path | None) -> sd.Dataset:
    """19,717 papers in 3 classes. A hyperedge holds those that one paper cites."""
    return _load("pubmed", data_dir)


def cora_ca(data_dir: Path | None) -> sd.Dataset:
    """Cora's papers. A hyperedge holds those of one author."""
    return _load("cora-ca", data_dir)


def dblp_ca(data_dir: Path | None) -> sd.Dataset:
    """41,302 papers in 6 classes. A hyperedge holds those of one author."""
    return _load("dblp-ca", data_dir)


def _load(name: str, data_dir: Path | None) -> sd.Dataset:
    with published(name, data_dir) as paths:
        features, hyperedges, labels = map(read_pickle, paths)
        if isinstance(features, csr_matrix):
            features.check_format()  # SciPy would follow a bad index out of its arrays
            features = features.toarray()
        # The last nodes may be in no hyperedge, so the labels give their number.
        graph = sd.Hypergraph.from_hyperedges(hyperedges.values(), num_nodes=len(labels))
        return sd.Dataset(graph, features, labels)
