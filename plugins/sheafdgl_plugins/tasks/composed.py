"""A label on each node, hyperedge, incidence or hypergraph: a class, numbers, or a set of tags."""

from itertools import product

from sheafdgl_plugins.tasks.levels import Hyperedge, Hypergraph, Incidence, Node
from sheafdgl_plugins.tasks.objectives import Classification, Multilabel, Regression

for level, objective in product(
    (Node, Hyperedge, Incidence, Hypergraph), (Classification, Regression, Multilabel)
):
    name = level.__name__ + objective.__name__
    settings = tuple(key for key in level.settings + objective.settings if key not in level.lacks)
    namespace = {"__doc__": __doc__, "__module__": __name__, "settings": settings}
    globals()[name] = type(name, (level, objective), namespace)
