"""The head of role completion, which ranks every node for the empty place in a fact."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

import sheafdgl as sd

RULED_OUT = -1e9  # the score of a node that is left out of a ranking


class Queries(NamedTuple):
    """Q facts that each lack one member, as a backbone's `answer` gets them."""

    graph: sd.Hypergraph  # a hyperedge for each query, with its J known members
    role: Tensor  # [Q], the asked role's column in `role_counts`
    asked: Tensor  # [Q,c], a learnt vector for that role
    members: Tensor  # [J,c], one for each known member's role


class RankingHead(nn.Module):
    """Gives [Q,N] scores for `queries`: a hypergraph whose hyperedges' types are the asked roles.

    A backbone with an `answer` method scores the nodes itself. For any other, a score is the
    product of x_v with the asked role's vector plus the members' x, each scaled by its role's.
    """

    def __init__(self, dims: sd.Dims) -> None:
        super().__init__()
        self.has_roles = bool(dims.roles)
        self.asked, self.given = (nn.Embedding(dims.roles + 1, dims.hidden) for _ in range(2))

    def forward(
        self,
        embedding: sd.nn.Embedding,
        queries: sd.Hypergraph | None = None,
        stands_for: Tensor | None = None,
        answers: Tensor | None = None,
        ruled_out: Tensor | None = None,
    ) -> Tensor:
        """Score the nodes, or with `answers` [Q] return [Q,2]: each one's loss and its rank.

        Args:
            embedding: From the backbone.
            queries: On the same nodes.
            stands_for: For each node that is to be ranked, the one that has its score here.
            answers: The right nodes, among those that are ranked.
            ruled_out: bool [Q,N]: the nodes that are left out of each ranking.
        """
        if queries is None:
            raise sd.InvalidValueError("This model completes facts. Call it with `queries=`.")
        known = embedding.graph.role_names if self.has_roles else None
        role = _columns(queries.hyperedge_type, queries.type_names, known, queries.hyperedge_size)
        given = _columns(queries.role, queries.role_names, known, queries.node)
        asked = Queries(queries, role, self.asked(role), self.given(given))
        if embedding.answer is not None:
            scores = embedding.answer(asked)
        else:
            x = embedding.x.flatten(1)
            wanted = asked.asked + queries.mean(asked.members * x[queries.node])
            scores = wanted @ x.T / x.shape[1] ** 0.5
        scores = (scores if stands_for is None else scores.index_select(1, stands_for)).float()
        if ruled_out is not None:
            scores = scores.masked_fill(ruled_out, RULED_OUT)
        if answers is None:
            return scores
        rank = (scores >= scores.gather(1, answers[:, None])).sum(1)  # ties count against
        loss = nn.functional.cross_entropy(scores, answers, reduction="none")
        return torch.stack([loss, rank], 1)


def role_counts(graph: sd.Hypergraph, roles: int, like: Tensor) -> Tensor:
    """Return [N,1+roles]: how often each node has had no role, and each of the others."""
    column = graph.role + 1 if roles and graph.role is not None else 0 * graph.node
    counts = like.new_zeros(graph.num_nodes, roles + 1)
    return counts.index_put((graph.node, column), like.new_ones(()), accumulate=True)


def _columns(
    codes: Tensor | None, names: tuple[str, ...] | None, known: tuple[str, ...] | None, like: Tensor
) -> Tensor:
    """Match roles to the model's by name. Column 0 is for none."""
    if codes is None or not names or not known:
        return torch.zeros_like(like)
    column = {name: k for k, name in enumerate(known, 1)}
    if unknown := [name for name in names if name not in column]:
        raise sd.DataError(f"A query has the role {unknown[0]!r}, which the model has not met.")
    return codes.new_tensor([*(column[name] for name in names), 0])[codes]
