"""Sets of nodes that are not hyperedges, drawn as in AHP (Hwang et al., SIGIR 2022)."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

Members = frozenset[int]

SWAPS = 5
PATIENCE = 200  # failed draws in a row, after which a sampler has nothing to give


class Negatives:
    """The four samplers, over the `known` hyperedges, none of which they give.

    They hold each node's neighbours, so their memory grows with the squares of the sizes.
    """

    def __init__(self, known: Sequence[Members], generator: random.Random) -> None:
        self.random, self.known = generator, set(known)
        self.sources = [sorted(members) for members in dict.fromkeys(known) if len(members) > 1]
        self.around: dict[int, set[int]] = defaultdict(set)
        self.by_size: dict[int, list[list[int]]] = defaultdict(list)
        for members in self.sources:
            self.by_size[len(members)].append(members)
            for node in members:
                self.around[node].update(other for other in members if other != node)
        self.nodes = sorted(self.around)
        self.pairs_so_far = list(accumulate(len(self.around[node]) for node in self.nodes))
        sizes = [len(members) for members in self.sources]
        self.sizes = [size for size in sizes if size > 2] or sizes

    def draw(self, sampler: str, positives: Sequence[Members], matched: bool) -> list[Members]:
        """One for each positive, of its size if `matched`, less those that cannot be found."""
        samplers = [self.sns, self.mns, self.cns] if sampler == "mix" else [getattr(self, sampler)]
        drawn, spent = [], set()
        for k, positive in enumerate(positives if self.sources else ()):
            way = samplers[k % len(samplers)], len(positive) if matched else None
            if way not in spent:
                if found := self._first_unknown(*way):
                    drawn.append(found)
                else:
                    spent.add(way)
        return drawn

    def swaps(self, positives: Sequence[Members], nodes: int) -> list[Members]:
        """Up to `SWAPS` for each, in which any of the `nodes` takes one member's place."""
        drawn = []
        for members in [members for members in positives if len(members) > 1] * SWAPS:
            old, new = self.random.choice(sorted(members)), self.random.randrange(nodes)
            if new not in members and (swapped := members - {old} | {new}) not in self.known:
                drawn.append(swapped)
        return drawn

    def _first_unknown(
        self, sampler: Callable[[int | None], Members | None], size: int | None
    ) -> Members | None:
        tries = (sampler(size) for _ in range(PATIENCE))
        return next((found for found in tries if found and found not in self.known), None)

    def sns(self, size: int | None) -> Members | None:
        """Nodes drawn uniformly. By default, as many as in a known hyperedge that is no pair."""
        size = size or self.random.choice(self.sizes)
        return frozenset(self.random.sample(self.nodes, size)) if size <= len(self.nodes) else None

    def mns(self, size: int | None) -> Members | None:
        """A random pair of neighbours, grown along random edges that leave it."""
        size = size or self.random.choice(self.sizes)
        for _ in range(PATIENCE):  # a small component ends a try, and the size stays
            members = set(self.random.choices(self.nodes, cum_weights=self.pairs_so_far))
            leaving = list(self.around[next(iter(members))])
            while leaving and len(members) < size:
                members.add(new := self.random.choice(leaving))
                leaving = [node for node in (*leaving, *self.around[new]) if node not in members]
            if len(members) == size:
                return frozenset(members)
        return None

    def cns(self, size: int | None) -> Members | None:
        """A known hyperedge, with one member replaced by a neighbour of all the others."""
        if not (sources := self.by_size[size] if size else self.sources):
            return None
        kept = list(self.random.choice(sources))
        del kept[self.random.randrange(len(kept))]
        common = set.intersection(*(self.around[node] for node in kept))
        return frozenset([*kept, self.random.choice(list(common))])
