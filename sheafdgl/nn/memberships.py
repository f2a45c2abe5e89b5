"""What a model was built to see of each membership, and finding that in a hypergraph."""

from collections.abc import Sequence
from dataclasses import dataclass

from sheafdgl.errors import DataError, warn
from sheafdgl.hypergraph import Hypergraph, checks
from sheafdgl.hypergraph.tables import NAMES

Names = int | Sequence[str]


@dataclass(frozen=True)
class Memberships:
    """Roles and types are matched by name. Given as a count, they keep a hypergraph's codes."""

    roles: int | tuple[str, ...] = ()
    hyperedge_types: int | tuple[str, ...] = ()
    incidence_in_features: int = 0

    @classmethod
    def of(cls, graph: Hypergraph) -> "Memberships":
        features = graph.incidence_features
        width = 0 if features is None else features.shape[1]
        return cls(graph.role_names or (), graph.type_names or (), width)

    @classmethod
    def given(cls, roles: Names | None, types: Names | None, width: int) -> "Memberships":
        def checked(names: Names | None, what: str) -> int | tuple[str, ...]:
            is_list = isinstance(names, Sequence) and not isinstance(names, str)
            return tuple(map(str, names)) if is_list else checks.count(names or 0, what)  # type: ignore[arg-type]

        return cls(
            checked(roles, "roles"),
            checked(types, "hyperedge_types"),
            checks.count(width, "incidence_in_features"),
        )

    @property
    def sizes(self) -> dict[str, int]:
        """Their fields of `Dims`."""
        return {key: len(x) if isinstance(x, tuple) else x for key, x in vars(self).items()}

    def match(self, graph: Hypergraph) -> Hypergraph:
        """The hypergraph with its roles and types numbered as the model numbers them."""
        for column, known in (("role", self.roles), ("hyperedge_type", self.hyperedge_types)):
            names, what = getattr(graph, NAMES[column]), column.replace("_", " ")
            if not known:
                continue
            if names is None or (isinstance(known, int) and len(names) > known):
                raise DataError(
                    f"The model is built for the {what}s {known}, and the hypergraph has "
                    f"{names or 'none'}."
                )
            if isinstance(known, tuple):
                if new := [name for name in names if name not in known]:
                    warn(f"The model has not met the {what} {new[0]!r}, and takes it as none.")
                graph = graph._recoded(column, known)
        width = self.incidence_in_features
        if width and (got := self.of(graph).incidence_in_features) != width:
            raise DataError(f"The model needs {width} incidence features, and got {got}.")
        return graph


NOTHING = Memberships()
