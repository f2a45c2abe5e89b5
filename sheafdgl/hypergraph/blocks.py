"""The hypergraph that two successive blocks from one of DGL's samplers hold."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sheafdgl.errors import DataError
from sheafdgl.hypergraph import dgl_interop
from sheafdgl.hypergraph.importing import import_dgl
from sheafdgl.hypergraph.structure import Hypergraph


def from_blocks(blocks: Sequence[Any], needs_degrees: bool) -> tuple[Hypergraph, int]:
    """Return the hypergraph on the first block's source nodes, and how many of them are outputs.

    With `needs_degrees`, each of the others gets a singleton for the hyperedges that it lacks.
    """
    if len(blocks) != 2 or not all(getattr(block, "is_block", False) for block in blocks):
        raise DataError("Expected two successive blocks: into the hyperedges, and back from them.")
    first, second = blocks
    if sorted(first.srctypes) != ["hyperedge", "node"]:
        raise DataError(
            f"Blocks need the node types 'node' and 'hyperedge', not {first.srctypes}. Sample "
            "from Hypergraph.from_dgl(g, …).dgl, or for several node types with sheafdgl.Loader."
        )
    if any(first.num_dst_nodes(kind) != second.num_src_nodes(kind) for kind in first.srctypes):
        raise DataError("The second block does not start where the first one ends.")
    mirrors = _mirrors(first.canonical_etypes)
    edges = {}
    for inward, back in mirrors.items():
        node, hyperedge = first.edges(etype=inward)
        back_hyperedge, back_node = second.edges(etype=back)
        edges[inward] = torch.cat([node, back_node]), torch.cat([hyperedge, back_hyperedge])
    sizes = {"node": first.num_src_nodes("node"), "hyperedge": first.num_dst_nodes("hyperedge")}
    joined = import_dgl().heterograph(edges, sizes)
    joined.nodes["hyperedge"].data.update(first.dstnodes["hyperedge"].data)
    for inward, back in mirrors.items():
        there, again = first.edges[inward].data, second.edges[back].data
        for key in set(there) & set(dgl_interop.EDGE_DATA):
            if key not in again:
                raise DataError(f"The relation {back[1]!r} needs the edge data {key!r} too.")
            joined.edges[inward].data[key] = torch.cat([there[key], again[key]])
    graph, outputs = Hypergraph.from_dgl(joined), second.num_dst_nodes("node")
    if needs_degrees:
        others = torch.arange(outputs, graph.num_nodes)
        lacking = _degrees(first).cpu()[others] - graph.weighted_degree[others]
        graph = graph._appended(others[:, None], lacking.clamp(min=0))
    return graph, outputs


def _mirrors(relations: list[dgl_interop.Relation]) -> dict[Any, Any]:
    """Pair each relation into the hyperedges with the one that leads back."""
    inward = [r for r in relations if r[0] == "node"]
    outward = {r[1]: r for r in relations if r[0] == "hyperedge"}
    if len(inward) == len(outward) == 1:
        return {inward[0]: outward.popitem()[1]}
    if not inward or {f"has_{r[1]}" for r in inward} != outward.keys():
        raise DataError(
            "In blocks, each relation NAME into the hyperedges needs a mirror has_NAME. Sample "
            "from Hypergraph.from_dgl(g).dgl, which has them."
        )
    return {r: outward[f"has_{r[1]}"] for r in inward}


def _degrees(block: Any) -> Tensor:
    if dgl_interop.DEGREE not in (data := block.srcnodes["node"].data):
        raise DataError(
            'The normalization "sym-degree" needs the degrees of the nodes at the rim, which '
            'blocks do not hold. Sample from Hypergraph.from_dgl(g).dgl, or use "asym-degree".'
        )
    return data[dgl_interop.DEGREE]
