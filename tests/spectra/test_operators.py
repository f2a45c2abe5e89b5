import numpy as np
import pytest
import torch

import sheafdgl as sd
from tests import slow

LINEAR = sd.create("laplacian", "linear")


def test_the_operator_its_transpose_and_its_matrix_agree_with_the_laplacian():
    graph = slow.awkward_graph()
    sheaf = sd.Sheaf(graph, slow.random_maps(graph, 2, True)).normalized("asym-sheaf")
    x = slow.random(10, 2, 1).detach()
    operator, matrix = sd.laplacian_operator(LINEAR, sheaf), sd.laplacian_matrix(LINEAR, sheaf)
    vector = x.flatten().numpy()
    assert np.allclose(operator @ vector, LINEAR(sheaf, x).detach().flatten())
    assert np.allclose(matrix @ vector, operator @ vector)
    assert np.allclose(matrix.T @ vector, operator.T @ vector)
    assert not np.allclose(matrix, matrix.T)


@pytest.mark.parametrize("nodes", [40, 300], ids=["dense", "iterative"])
@pytest.mark.parametrize("name", ["linear", "linear-indefinite"])
@pytest.mark.parametrize("normalization", ["sym-sheaf", "asym-degree"])
def test_extreme_eigenvalues(nodes, name, normalization):
    graph = sd.load_dataset("synthetic", nodes=nodes, hyperedges=nodes // 2, size=5, alpha=2).graph
    sheaf = sd.Sheaf(graph, torch.rand(graph.num_incidences, 2) + 0.5).normalized(normalization)
    laplacian = sd.create("laplacian", name)
    values = np.linalg.eigvals(sd.laplacian_matrix(laplacian, sheaf)).real
    expected = values.min(), values.max()
    assert sd.extreme_eigenvalues(laplacian, sheaf) == pytest.approx(expected, abs=1e-3)


def test_a_nonlinear_laplacian_and_a_large_matrix_are_refused():
    with pytest.raises(ValueError, match="Mediators is not linear"):
        sd.laplacian_operator(
            sd.create("laplacian", "mediators"), sd.Sheaf.trivial(slow.awkward_graph())
        )
    with pytest.raises(sd.LimitError, match="laplacian_operator"):
        sd.laplacian_matrix(LINEAR, sd.Sheaf.trivial(sd.Hypergraph.from_hyperedges([[0, 10**5]])))
