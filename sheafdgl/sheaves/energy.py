"""How much a signal disagrees with itself across the hyperedges."""

from torch import Tensor

from sheafdgl.sheaves.sheaf import Sheaf


def dirichlet_energy(sheaf: Sheaf, x: Tensor) -> Tensor:
    """½ Σ_e (w/δ) Σ_{u,v ∈ e} ‖F x_u − F x_v‖²: the squared distances to each hyperedge's mean."""
    return (sheaf.weights * sheaf.distance(x, sheaf.restrict(x, 1 / sheaf.sizes))).sum()


def total_variation(sheaf: Sheaf, x: Tensor, exact: bool = False) -> Tensor:
    """½ Σ_e (w/δ) max_{u,v ∈ e} ‖F x_u − F x_v‖². `exact` is that of `Sheaf.furthest_pairs`."""
    pair = sheaf.furthest_pairs(x, exact)
    to_midpoint = sheaf.distance(x, sheaf.restrict(x, pair / 2))
    return (sheaf.weights / sheaf.sizes * pair * to_midpoint).sum()
