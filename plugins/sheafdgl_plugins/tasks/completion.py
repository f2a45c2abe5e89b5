"""The task of naming the member that a fact lacks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

import sheafdgl as sd
from sheafdgl_plugins.tasks.facts import Facts
from sheafdgl_plugins.tasks.queries import RankingHead

AT_ONCE = 32  # queries that are scored in one pass


def _hits(most: int) -> sd.Metric:
    return sd.Metric(f"hits@{most}", lambda _, rank: (rank <= most).mean(), is_share=True)


class RoleCompletion(sd.Task):
    """Hides each member of a fact in turn, and ranks all the nodes for its role.

    Ranks are filtered: a node that makes another known fact, of the same time if there are times,
    is left out. Ties count against. An epoch is `steps` steps of `queries` queries, whose facts
    are hidden. At most `validate` queries choose the epoch. With `entities`, each node has a learnt
    embedding in place of features. With `ages`, a membership has its age if there are times.
    """

    level = "hyperedge"
    uses_labels = False
    completes_facts = True
    training_options = "queries", "steps", "validate", "entities", "ages"
    shares = 0.7, 0.1
    settings = "inductive", "split.by", "perturb"
    metrics = (
        sd.Metric("mrr", lambda _, rank: (1 / rank).mean(), is_share=True),
        _hits(1),
        _hits(10),
    )

    def __init__(
        self,
        *,
        queries: PositiveInt = 16,
        steps: PositiveInt = 50,
        validate: PositiveInt = 1000,
        entities: bool = False,
        ages: bool = True,
    ) -> None:
        self.queries, self.steps, self.validate = queries, steps, validate
        self.entities, self.ages = entities, ages

    def check(self, data: sd.Dataset) -> None:
        if data.graph.num_graphs > 1:
            raise sd.DataError("role-completion takes one hypergraph, and not a collection.")
        if self.entities and data.features is not None:
            raise sd.ConfigError("task.entities is for a dataset without features.")

    def outputs(self, data: sd.Dataset) -> int:
        return 1

    def head(self, dims: sd.Dims) -> nn.Module:
        return RankingHead(dims)

    def loss(self, labels: Tensor, settings: Any) -> Callable[[Tensor, Tensor], Tensor]:
        return lambda outputs, _: outputs[:, 0].mean()

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs[:, 1].double()

    def given_splits(self, data: sd.Dataset) -> list[sd.Split]:
        if data.splits and data.level != "hyperedge":
            sd.warn(f"The dataset's split is of {data.level}s, so its facts are split at random.")
        return data.splits or [] if data.level == "hyperedge" else []

    def split(self, data: sd.Dataset, seed: int, train: float, valid: float) -> sd.Split:
        return sd.random_split(torch.zeros(data.graph.num_hyperedges), seed, train, valid)

    def batches(
        self, data: sd.Dataset, split: sd.Split, settings: Any, seed: int, device: torch.device
    ) -> Callable[[str], Iterator[sd.Batch]]:
        if settings.batch_size:
            raise sd.ConfigError("role-completion has no batch_size. Set task.queries.")
        graph, by_time = data.graph.to("cpu"), settings.split.by == "time"
        taught, everything = Facts(graph), torch.arange(graph.num_hyperedges)
        true = taught if data.undamaged is None else Facts(data.undamaged.to("cpu"))
        if not true.is_filtered:
            sd.warn(
                f"{true.repeats:.0%} of the facts repeat another, so they count as events that "
                "recur: a hidden fact's repeats carry messages, and known answers are ranked too."
            )
        facts = {"train": taught, "valid": true, "test": true}
        known = {part: facts[part].index(torch.cat(split[: k + 1])) for k, part in enumerate(facts)}
        auxiliary = everything[~torch.isin(everything, torch.cat(list(split)))]
        contexts = dict.fromkeys(["valid", "test"], auxiliary if len(auxiliary) else split.train)
        if by_time:
            contexts["test"] = torch.cat(split[:2])
            draw = partial(_before_and_after, graph.hyperedge_time, split.train, len(split.valid))
        elif len(auxiliary):
            draw = partial(_about_a_few_nodes, taught, split.train, len(auxiliary))
        asked = {p: true.of(true.without(getattr(split, p), contexts[p])) for p in contexts}
        if not all(map(len, [taught.of(split.train), *asked.values()])):
            raise self.too_few(data, split)
        order = torch.randperm(len(asked["valid"]), generator=torch.Generator().manual_seed(0))
        asked["valid"] = asked["valid"][order[: self.validate]]

        def batches(part: str, context: Tensor, hidden: Tensor) -> Iterator[sd.Batch]:
            visible, own = graph.with_hyperedges(torch.isin(everything, context)), facts[part]
            visible = visible if settings.use_roles else visible.without_roles()
            for some in hidden.split(self.queries if part == "train" else AT_ONCE):
                batch = self.ask(visible, data.features, own.queries(some), device, by_time)
                answers, rivals = own.node[some].to(device), own.rivals(some, known[part])
                extras = {**batch.extras, "answers": answers, "ruled_out": rivals.to(device)}
                yield replace(batch, labels=answers, extras=extras)

        def loader(part: str) -> Iterator[sd.Batch]:
            if part != "train":
                yield from batches(part, contexts[part], asked[part])
                return
            for _ in range(self.steps):
                context, held = draw() if by_time or len(auxiliary) else (split.train,) * 2
                hidden = taught.of(held)
                hidden = hidden[torch.randperm(len(hidden))[: self.queries]]
                context = taught.without(context, taught.hyperedge[hidden])
                if len(hidden):
                    yield from batches(part, context, hidden)

        return loader

    def too_few(self, data: sd.Dataset, split: sd.Split) -> sd.DataError:
        return sd.DataError(
            "Training, validation and testing each need a fact with two members that is no copy. "
            "They have {}, {} and {} facts. Give more, or change `split`.".format(*map(len, split))
        )

    def ask(
        self,
        graph: sd.Hypergraph,
        features: Tensor | None,
        queries: sd.Hypergraph,
        device: torch.device | str = "cpu",
        by_time: bool = False,
    ) -> sd.Batch:
        """Return the batch whose outputs [Q,N] answer `queries` from the facts in `graph`.

        `by_time` is for a model that was trained under a split by time.
        """
        extras: dict[str, Any] = {}
        if self.ages and by_time:
            graph = _with_ages(graph)
        if self.entities:
            ids, shape = torch.arange(graph.num_nodes).expand(2, -1), (graph.num_nodes,) * 2
            features = torch.sparse_coo_tensor(
                ids, torch.ones(shape[0]), shape, check_invariants=False
            )
        elif features is None:  # nodes in no fact are then alike, and one stands for them all
            is_kept = (graph.node_degree > 0) | (queries.node_degree > 0)
            if graph.node_type is None and len(rest := (~is_kept).nonzero().flatten()) > 1:
                is_kept[rest[0]] = True
                place = is_kept.cumsum(0) - 1
                extras["stands_for"] = place.index_fill(0, rest, place[rest[0]])
                graph, queries = graph.subgraph(is_kept), queries.subgraph(is_kept)
            features = torch.ones(graph.num_nodes, 1)
        extras = {name: value.to(device) for name, value in {**extras, "queries": queries}.items()}
        rows = torch.arange(queries.num_hyperedges, device=device)
        return sd.Batch(graph.to(device), features.to(device), rows, rows, extras)


def _with_ages(graph: sd.Hypergraph) -> sd.Hypergraph:
    """Add an incidence feature: the logarithm of how many facts have come since."""
    times = graph.hyperedge_time
    assert times is not None
    later = len(times) - torch.searchsorted(times.sort().values, times, right=True)
    columns = [graph.incidence_features, graph.spread((later / 10).log1p()[:, None] / 2 - 2)]
    return replace(graph, incidence_features=torch.cat([c for c in columns if c is not None], 1))


def _before_and_after(times: Any, train: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Cut the training facts at a random moment. Return those before, and the next `length`."""
    moments, order = times[train].sort(stable=True)
    moment = moments[int(torch.randint(len(train) // 4, len(train), ()))]
    cut = int(torch.searchsorted(moments, moment))
    return train[order[:cut]], train[order[cut : cut + length]]


def _about_a_few_nodes(facts: Facts, train: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Stand in for auxiliary facts: take those of some rare nodes, and hold half of them out."""
    node, fact = (column[facts.of(train)] for column in (facts.node, facts.hyperedge))
    degree = node.bincount()
    is_common = (degree < 2) | (degree > max(count // 10, 2))
    turn = (torch.rand(len(degree)) + is_common)[node]
    first = torch.full([len(facts.size)], 3.0).scatter_reduce(0, fact, turn, "amin")
    chosen = train[first[train].argsort()[: 2 * count]]
    context, held = chosen[torch.randperm(len(chosen))].tensor_split(2)
    return context, held
