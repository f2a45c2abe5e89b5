"""Checks for plugin authors. `sheafdgl plugins check` runs the same ones.

Maps, hyperedge features, Laplacians and backbones must pass these:

- `shapes`: the output has the right shape and type, and is finite. If it fails, no other is tried.
- `gradients`: in training, gradients and `penalty()` are finite, and reach the signal and the maps.
- `parameters`: each is registered in `__init__`, and gets a gradient on some input.
- `equivariance`: relabelling nodes and hyperedges only relabels the output, away from ties.
- `batch`: a hypergraph gives the same output alone as in a batch.
- `state`: it remembers no earlier hypergraph, and changes no argument but a backbone's own x.
- `degenerate`: values and gradients are finite with an isolated node; an empty, singleton,
  repeated, large or weightless hyperedge; no hyperedges; a node with two roles; constant features;
  zero or identity maps.
- `float64`: after `.double()`, it takes and returns float64.
- `device`: no tensor is on the CPU where a GPU would refuse it. The CPU plays the GPU, so this does
  not show that every operation has a GPU kernel.

They are built in five setups, which cover stalks of 1 to 4, diagonal and full maps, and every
normalisation. One has roles, hyperedge types and incidence features, and in places the code −1.
A setup that a constructor refuses with a `ValueError` or an `assert` is left out.

A Laplacian also has `weights`, in which a hyperedge of weight 2 must act as two of weight 1, and
whichever it claims of `linear`, `symmetric` and `positive_semidefinite`. The last two leave out the
`asym` normalisations, and the symmetry of a nonlinear Laplacian is that of its Jacobian.

The other kinds have a `contract`. A dataset must have two classes or values, and be the same for
the same seed. It is loaded with Python's sockets closed, and skipped if it needs a download. A
reader that writes has `round_trip`, and a task `leakage`: no held-out label may reach its inputs.
"""

from sheafdgl.testing.outcomes import Outcome
from sheafdgl.testing.running import check, run_checks

__all__ = ["Outcome", "check", "run_checks"]
