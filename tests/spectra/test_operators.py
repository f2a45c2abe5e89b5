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
    crowd = sd.Hypergraph.from_hyperedges([range(20_000)])
    with pytest.raises(sd.LimitError, match="laplacian_operator"):
        sd.laplacian_matrix(sd.Sheaf.trivial(crowd), sparse=True)


def awkward_sheaf(normalization, full=True):
    graph = slow.awkward_graph()
    return sd.Sheaf(graph, slow.random_maps(graph, 2, full)).normalized(normalization)


def test_the_laplacian_may_be_left_out_or_named():
    sheaf = awkward_sheaf("sym-degree")
    expected = sd.laplacian_matrix(laplacian=LINEAR, sheaf=sheaf)
    assert np.allclose(sd.laplacian_matrix(sheaf), expected)
    assert np.allclose(sd.laplacian_matrix(sheaf=sheaf), expected)
    with pytest.raises(ValueError, match=r"got \(Sheaf, Linear\)"):
        sd.laplacian_matrix(sheaf, LINEAR)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", ["linear", "linear-indefinite"])
@pytest.mark.parametrize("normalization", ["none", "sym-sheaf", "asym-degree"])
def test_the_sparse_matrix_is_the_dense_one(full, name, normalization):
    laplacian, sheaf = sd.create("laplacian", name), awkward_sheaf(normalization, full)
    matrix = sd.laplacian_matrix(laplacian, sheaf, sparse=True)
    assert matrix.format == "csr"
    assert np.allclose(matrix.toarray(), sd.laplacian_matrix(laplacian, sheaf))


def test_a_large_sparse_matrix_holds_only_its_entries():
    path = sd.Hypergraph.from_hyperedges([[v, v + 1] for v in range(19_999)])
    matrix = sd.laplacian_matrix(LINEAR, sd.Sheaf.trivial(path, 4), sparse=True)
    assert (matrix.shape, matrix.nnz) == ((80_000, 80_000), 4 * (3 * 20_000 - 2))


@pytest.mark.parametrize("nodes", [40, 300], ids=["dense", "iterative"])
@pytest.mark.parametrize("normalization", ["none", "sym-sheaf"])
@pytest.mark.parametrize("spread", [0, 1], ids=["repeated", "distinct"])
def test_lowest_eigenpairs(nodes, normalization, spread):
    graph = sd.load_dataset("synthetic", nodes=nodes, hyperedges=nodes, size=6, alpha=2).graph
    maps = 1 + spread * torch.rand(graph.num_incidences, 2)
    sheaf = sd.Sheaf(graph, maps).normalized(normalization)
    matrix = torch.from_numpy(sd.laplacian_matrix(LINEAR, sheaf))
    values, vectors = sd.lowest_eigenpairs(sheaf, k=7)
    assert vectors.shape == (7, nodes, 2)
    columns = vectors.flatten(1).T
    assert torch.allclose(values, torch.linalg.eigvalsh(matrix)[:7], atol=1e-4)
    assert torch.allclose(matrix @ columns, columns * values, atol=1e-3)
    assert torch.allclose(columns.T @ columns, torch.eye(7), atol=1e-4)


def test_eigenpairs_that_do_not_exist_are_refused():
    with pytest.raises(ValueError, match="from 1 to nodes × stalk = 20"):
        sd.lowest_eigenpairs(awkward_sheaf("none"), k=21)
    with pytest.raises(ValueError, match="'sym-degree'"):
        sd.lowest_eigenpairs(awkward_sheaf("asym-degree"))


@pytest.mark.parametrize("normalization", ["none", "sym-sheaf", "asym-degree"])
@pytest.mark.parametrize("count", [0, 3, 10])
def test_the_harmonic_extension_is_the_least_signal_of_least_energy(normalization, count):
    sheaf, known = awkward_sheaf(normalization), torch.arange(10) < count
    x = slow.random(10, 2, 2).detach() * torch.tensor([1e6, 1e-6])
    extended = sd.harmonic_extension(sheaf, x.where(known[:, None, None], torch.nan), known)
    assert torch.equal(extended[known], x[known])

    energy = torch.autograd.functional.hessian(
        lambda flat: sd.dirichlet_energy(sheaf, flat.view(10, 2, 1)), torch.zeros(20).double()
    )
    free, fixed = slice(2 * count, None), slice(2 * count)
    inverse = torch.linalg.pinv(energy[free, free], atol=1e-10)
    expected = -inverse @ energy[free, fixed] @ x[known].flatten(0, 1)
    assert ((extended[~known].flatten(0, 1) - expected).abs() < 1e-6 * x.std((0, 1))).all()


def test_the_harmonic_extension_refuses_indices_for_a_mask():
    with pytest.raises(ValueError, match="bools"):
        sd.harmonic_extension(awkward_sheaf("none"), slow.random(10, 2, 1), torch.arange(10))
