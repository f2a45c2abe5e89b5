"""Extra hyperedges, between nodes whose features are alike."""

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.weak import WeakIdKeyDictionary

from sheafdgl.hypergraph.structure import Hypergraph

ROWS = 1024  # of the N×N cosines, at a time

_joined: WeakIdKeyDictionary = WeakIdKeyDictionary()  # features → what was asked, and the answer


def with_similar_pairs(
    graph: Hypergraph, features: Tensor, count: int, width: int | None = None
) -> Hypergraph:
    """With each node also paired with the `count` whose features are most like its own.

    Pairs are weighted by their cosines, so that a node's weigh as much as one hyperedge on average.
    With a `width`, only that many of the first columns are compared.
    """
    if features.is_inference():  # it has no version counter to watch
        return _join(graph, features, count, width)
    question = graph, count, width, features._version
    if _joined.get(features, (None,))[0] != question:
        _joined[features] = question, _join(graph, features, count, width)
    return _joined[features][1]


@torch.inference_mode(False)
@torch.no_grad()
def _join(graph: Hypergraph, features: Tensor, count: int, width: int | None) -> Hypergraph:
    x, owner = features.to_dense()[:, :width].float(), graph.node_batch
    x = normalize(x * (1 + (len(x) / x.count_nonzero(0).clamp(min=1)).log()))  # rare words say more
    pairs, cosines = [], []
    for nodes in torch.arange(len(x), device=x.device).split(ROWS):
        is_apart = owner[nodes, None] != owner
        with torch.autocast(x.device.type, enabled=False):  # the answer is kept for other passes
            alike = (x[nodes] @ x.T).masked_fill_(is_apart, 0).scatter_(1, nodes[:, None], 0)
        cosine, other = alike.topk(min(count, len(x)))
        pairs.append(torch.stack([nodes[:, None].expand_as(other), other], dim=2)[cosine > 0])
        cosines.append(cosine[cosine > 0])
    weight = torch.cat(cosines).to(graph.hyperedge_weight)
    return graph._appended(torch.cat(pairs).sort().values, weight * len(x) / (2 * weight.sum()))
