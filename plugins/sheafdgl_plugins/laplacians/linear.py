from torch import Tensor

import sheafdgl as sd


class Linear(sd.nn.RelayLaplacian):
    """Joins every pair of members, with weight 1/δ: Eq. 1 of Duta et al.

    (L x)_v = Σ_e (1/δ) Σ_{u ∈ e} F_vᵀ (F_v x_v − F_u x_u)
    """

    linear = symmetric = positive_semidefinite = True

    def scales(self, sheaf: sd.Sheaf, x: Tensor) -> dict[str, Tensor | float | None]:
        return {"outward": -1 / sheaf.sizes, "own": 1}


class LinearIndefinite(sd.nn.RelayLaplacian):
    """Definition 2 of Duta et al., whose diagonal has 1/δ where Eq. 1 has (δ − 1)/δ.

    The published results use it. It has negative eigenvalues once a hyperedge has three members.
    """

    linear = symmetric = True

    def scales(self, sheaf: sd.Sheaf, x: Tensor) -> dict[str, Tensor | float | None]:
        c = 1 / sheaf.sizes
        return {"outward": -c, "own": 2 * c}
