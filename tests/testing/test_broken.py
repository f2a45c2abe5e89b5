"""Each check fails on a plugin that is broken in its own way, and says what is wrong."""

import numpy as np
import pytest
import torch
from torch import nn

import sheafdgl as sd

GLOBAL_SCALE = torch.ones(1)


def checks_of(kind):
    names = "shapes gradients parameters equivariance batch state degenerate float64 device"
    if kind == "laplacian":
        names += " weights linear symmetric positive_semidefinite"
    return names.split()


def L(sheaf, x):
    return sheaf.gram(x) - sheaf.relay(x, outward=1 / sheaf.sizes)


def module(forward, init=lambda self, dims: None, **attributes):
    def __init__(self, dims):
        nn.Module.__init__(self)
        self.dims = dims
        init(self, dims)

    return type("Broken", (nn.Module,), {"__init__": __init__, "forward": forward, **attributes})


def laplacian(function, **attributes):
    return "laplacian", module(lambda self, sheaf, x: function(sheaf, x), **attributes)


def holding(make, use=lambda held, x: x):
    """A Laplacian with the attribute `held`."""
    return "laplacian", module(
        lambda self, sheaf, x: L(sheaf, use(self.held, x)),
        lambda self, dims: setattr(self, "held", make(dims.channels)),
    )


def backbone(function, **attributes):
    return "backbone", module(lambda self, x, context: function(x, context), **attributes)


def maps(function):
    def forward(self, graph, nodes, hyperedges):
        return function(graph, nodes[:, : self.dims.stalk])

    return "maps", module(forward)


def features(function):
    return "hyperedge_features", module(lambda self, graph, inputs, hidden: function(graph, hidden))


def by_role(graph, x):
    """It forgets that an incidence may have no role."""
    return x[graph.node] if graph.role is None else x.index_select(0, graph.role)


def once_in_each(sheaf, x):
    (distinct,) = (sheaf.graph.hyperedge * len(x) + sheaf.graph.node).unique().shape
    return L(sheaf, x) / (distinct == sheaf.graph.num_incidences)


def caching(self, sheaf, x):
    if not hasattr(self, "share"):
        self.share = 1 / sheaf.sizes
    return sheaf.relay(x, self.share)


def late(self, sheaf, x):
    self.gain = nn.Parameter(x.new_ones(1))
    return self.gain * L(sheaf, x)


class ForgetsItsLaplacians(nn.Module):
    def __init__(self, dims, make_laplacian):
        super().__init__()
        self.laplacians = [make_laplacian() for _ in range(dims.layers)]

    def forward(self, x, context):
        return self.laplacians[0](context.sheaf(0, x), x)


def positions(x):
    return torch.arange(len(x), device=x.device)[:, None, None]


def mean_of_members(graph, hidden):
    return graph.sum(graph.spread(hidden, "node")) / graph.hyperedge_size[:, None]


def each_once(sheaf, x):
    return sheaf.graph.sum(sheaf.pullback(sheaf.restrict(x)), "node")


BROKEN = [
    ("shapes", laplacian(lambda s, x: s.restrict(x)), r"returned shape \[4, 3, 8\].*\[7, 3, 8\]"),
    ("shapes", laplacian(lambda s, x: None), "returned NoneType"),
    ("shapes", laplacian(lambda s, x: x.double()), "returned torch.float64"),
    ("shapes", laplacian(lambda s, x: x.log()), "The output is not finite"),
    ("shapes", laplacian(lambda s, x: x.squeeze() @ x[0].T @ x[0]), "stalk 1"),
    ("shapes", laplacian(lambda s, x: s.nope), r"AttributeError.*test_broken.py, line \d+"),
    ("shapes", ("laplacian", lambda: 3), "must be a torch.nn.Module"),
    ("shapes", maps(lambda g, x: x), r"\[15, 3\] or \[15, 3, 3\]"),
    ("shapes", features(lambda g, x: x), r"returned shape \[7, 24\].*\[4, 24\]"),
    ("shapes", backbone(lambda x, c: x), "either call context.sheaf"),
    ("shapes", backbone(lambda x, c: c.sheaf(0, x).gram(x), uses_sheaf=False), "uses_sheaf"),
    ("shapes", backbone(lambda x, c: c.sheaf(1, x).gram(x)), "a layer below 1 .*, not 1"),
    ("shapes", backbone(lambda x, c: c.sheaf(0, x[:2]).gram(x)), r"not 0 and \[2, 3, 8\]"),
    ("gradients", laplacian(lambda s, x: torch.where(x > 0, x.sqrt(), 0)), "node signal is not"),
    ("gradients", laplacian(lambda s, x: L(s, x.detach())), "on the node signal, but no gradient"),
    ("gradients", backbone(lambda x, c: x + L(c.sheaf(0, x), x).data), "on the maps, but no"),
    ("gradients", laplacian(lambda s, x: L(s, x).exp().mul_(2)), "inplace operation"),
    ("gradients", laplacian(L, penalty=lambda self: torch.ones(2)), "not one finite number"),
    ("parameters", holding(lambda f: nn.Linear(f, f)), "reaches held.bias, held.weight"),
    ("parameters", holding(lambda f: nn.Linear(f, f), lambda m, x: x + 0 * m(x)), "held.weight"),
    ("parameters", ("laplacian", module(late)), "makes the parameter gain in forward"),
    ("parameters", ("backbone", ForgetsItsLaplacians), r"self.laplacians\[0\].* nn.ModuleList"),
    ("equivariance", laplacian(lambda s, x: L(s, x * positions(x))), "nodes in the order"),
    (
        "equivariance",
        laplacian(lambda s, x: s.relay(x, 1.0 + s.graph.hyperedge)),
        "nodes in the order",
    ),
    ("equivariance", laplacian(lambda s, x: nn.functional.dropout(x)), "dropout"),
    ("equivariance", maps(lambda g, x: g.spread(x, "node").cumsum(0)), "nodes in the order"),
    ("equivariance", features(lambda g, x: g.member_mean(x).flip(0)), "nodes in the order"),
    (
        "equivariance",  # behind a gate that starts shut
        holding(lambda f: nn.Parameter(torch.zeros(1)), lambda gate, x: x + gate * x.flip(0)),
        "nodes in the order",
    ),
    ("batch", laplacian(lambda s, x: L(s, x - x.mean(0))), "a batch of an ordinary"),
    ("batch", maps(lambda g, x: g.spread(x, "node").softmax(0)), "whole hypergraph"),
    ("batch", features(lambda g, x: g.member_mean(x) / g.num_nodes), "in a batch differs"),
    ("batch", backbone(lambda x, c: x / x.norm(), uses_sheaf=False), "in a batch differs"),
    ("state", ("laplacian", module(caching)), "depends on an earlier call"),
    ("state", laplacian(lambda s, x: L(s, x.mul_(2))), "changes its input in place"),
    ("degenerate", laplacian(lambda s, x: x / s.graph.node_degree[:, None, None]), "isolated"),
    ("degenerate", laplacian(lambda s, x: s.gram(x, 1 / (s.sizes - 1))), "a singleton"),
    (
        "degenerate",
        features(mean_of_members),
        r"empty hyperedge, from_hyperedges\(\[\[0, 1\], \[\]",
    ),
    ("degenerate", laplacian(lambda s, x: x * s.sizes.max()), "no hyperedges"),
    ("degenerate", laplacian(lambda s, x: s.gram(x, 1 / s.weights)), "weight 0"),
    ("degenerate", laplacian(lambda s, x: s.gram(x, s.sizes.exp())), "a large hyperedge"),
    ("degenerate", laplacian(lambda s, x: x.abs().sqrt()), "gradient.*are all 0"),
    ("float64", laplacian(lambda s, x: L(s, x).float()), "torch.float32 for an input of"),
    ("float64", holding(torch.eye, lambda eye, x: x @ eye), "RuntimeError"),
    ("device", laplacian(lambda s, x: x + torch.zeros(x.shape)), "add would meet"),
    ("device", laplacian(lambda s, x: x * torch.ones(1, device="cpu")), "mul would meet"),
    ("device", laplacian(lambda s, x: s.gram(x, s.sizes.cpu())), "on cpu and the hypergraph on"),
    ("device", laplacian(lambda s, x: x.to("cpu")), "returns a tensor on the CPU"),
    ("device", laplacian(lambda s, x: x * torch.from_numpy(np.ones(1, "f"))), "mul would meet"),
    ("device", laplacian(lambda s, x: x * float(s.graph.node.numpy().sum())), "NumPy array"),
    ("device", laplacian(lambda s, x: x * GLOBAL_SCALE), "mul would meet"),
    ("device", holding(torch.ones, lambda ones, x: x * ones), "register_buffer"),
    ("device", maps(lambda g, x: torch.ones(x.shape)[g.node]), "getitem would meet"),
    (
        "device",
        maps(lambda g, x: torch.ones(len(g.node), x.shape[1])),
        "returns a tensor on the CPU",
    ),
    ("shapes", maps(by_role), "roles 2"),
    (
        "equivariance",
        maps(lambda g, x: x[g.node] + (g.role is not None and g.role.roll(1)[:, None])),
        "roles 2",
    ),
    ("degenerate", laplacian(once_in_each), "a node with two roles"),
    ("weights", laplacian(each_once), "does not act as two of weight 1"),
    ("weights", laplacian(lambda s, x: s.gram(x, s.weights)), "does not act as two of weight 1"),
    ("linear", laplacian(lambda s, x: L(s, x) + 1, linear=True), "declared linear"),
    ("linear", laplacian(lambda s, x: L(s, x.relu()), linear=True), "declared linear"),
    ("symmetric", laplacian(lambda s, x: s.relay(x, s.degrees), symmetric=True), "symmetric, but"),
    (
        "positive_semidefinite",  # only just: random signals would not show it
        laplacian(lambda s, x: L(s, x) - 0.3 * s.gram(x), positive_semidefinite=True),
        "⟨x, L x⟩ = -0",
    ),
]


@pytest.mark.parametrize(("check", "plugin", "message"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_check_catches_its_fault(check, plugin, message):
    kind, target = plugin
    target.skip_checks = [other for other in checks_of(kind) if other != check]
    with pytest.raises(AssertionError, match=f"(?s)^{check} failed: .*{message}"):
        sd.testing.check(kind, target)


def test_every_check_of_a_module_is_shown_to_fail():
    made = sd.testing.run_checks("laplacian", "linear")
    assert {case[0] for case in BROKEN} == {o.check for o in made} == set(checks_of("laplacian"))


@pytest.mark.parametrize(
    ("check", "plugin"),
    [
        ("weights", laplacian(each_once)),
        ("float64", laplacian(lambda s, x: L(s, x).float())),
        ("state", ("laplacian", module(caching))),
    ],
)
def test_one_fault_fails_one_check(check, plugin):
    assert [o.check for o in sd.testing.run_checks(*plugin) if o.status != "passed"] == [check]


def test_a_plugin_that_cannot_run_gets_one_outcome():
    (outcome,) = sd.testing.run_checks(*laplacian(lambda s, x: 1 / 0))
    assert (outcome.check, outcome.status) == ("shapes", "failed")


def test_check_raises_with_the_fault_and_the_input():
    with pytest.raises(AssertionError) as caught:
        sd.testing.check(*features(mean_of_members))
    lines = str(caught.value).splitlines()
    assert lines[0].startswith("degenerate failed: The output is not finite.")
    assert "from_hyperedges([[0, 1], [], [1, 2, 3], []], 4, None)" in lines[1]


def test_a_plugin_can_excuse_itself_from_a_check():
    pooled = backbone(lambda x, c: x + x.mean(0), uses_sheaf=False, skip_checks=("batch",))
    others = [(o.check, o.status) for o in sd.testing.run_checks(*pooled) if o.status != "passed"]
    assert others == [("batch", "skipped")]
    with pytest.raises(AssertionError, match="Did you mean 'batch'"):
        sd.testing.check(*laplacian(L, skip_checks=("bach",)))


def test_a_mistake_in_the_call_is_no_failed_check():
    with pytest.raises(sd.ConfigError, match="Did you mean 'exact'"):
        sd.testing.check("laplacian", "nonlinear", exat=True)
    with pytest.raises(sd.ConfigError, match="Did you mean 'laplacian'"):
        sd.testing.check("laplacians", nn.Identity)


def test_checks_leave_the_random_numbers_alone_and_ignore_no_grad():
    before = torch.get_rng_state()
    with torch.no_grad():
        sd.testing.check("hyperedge_features", "given")
    assert torch.get_rng_state().equal(before)
