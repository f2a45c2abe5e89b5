"""Hypergraphs: their tables, what they are built from, sums over them, and samples of them."""

from sheafdgl.hypergraph.structure import AnyHypergraph, Hypergraph, as_hypergraph, from_edge_order

__all__ = ["AnyHypergraph", "Hypergraph", "as_hypergraph", "from_edge_order"]
