"""What the known labels around a node say about it."""

import numpy as np
import torch
from torch import Tensor

from sheafdgl.data.neighbours import Neighbours
from sheafdgl.hypergraph import AnyHypergraph, as_hypergraph


def label_shares(graph: AnyHypergraph, nodes: Tensor, labels: Tensor) -> Tensor:
    """[N,K]: means of the known labels among the *other* members of each node's hyperedges.

    They are kept apart for each role and hyperedge type. A node's label enters its neighbours'
    shares, so give them to a model's head and never to its messages.

    Args:
        graph: The hypergraph.
        nodes: [n], those whose labels are known.
        labels: [n,C]: their one-hot classes, their tags as 0 and 1, or any numbers.

    Example:
        >>> import sheafdgl as sd
        >>> graph = sd.Hypergraph.from_hyperedges([[0, 1], [2, 3]])
        >>> sd.label_shares(graph, torch.tensor([0, 2]), torch.eye(2)).shape
        torch.Size([4, 7])
    """
    graph, values = as_hypergraph(graph), labels.cpu().float().numpy()
    is_share = np.isin(values, (0, 1)).all()
    known = np.isin(np.arange(graph.num_nodes), nodes.cpu())
    targets = np.zeros((graph.num_nodes, values.shape[1]), "f")
    targets[nodes.cpu().numpy()] = (
        values if is_share else (values - values.mean(0)) / values.std(0).clip(1e-9)
    )
    prior = values.mean(0) if is_share else None
    shares = Neighbours.of(graph).shares(np.arange(graph.num_nodes), known, targets, prior)
    return torch.from_numpy(shares)
