import pytest
import torch

import sheafdgl as sd
from sheafdgl.saved.network import WithLabels


@pytest.mark.parametrize("source", ["hidden-mean", "input-mean", "mlp-mean", "cp"])
def test_label_columns_reach_only_the_mlp_beside_the_network(source):
    torch.manual_seed(0)
    graph, x = sd.load_dataset("karate").graph, torch.rand(34, 4)
    model = WithLabels(sd.build_model("sheaf-hypergnn", 4, 2, hyperedge_features=source), 2)
    model(graph, x).square().sum().backward()
    torch.optim.Adam(model.parameters(), lr=0.1).step()

    relabelled, network = torch.cat([x[:, :2], torch.rand(34, 2)], dim=1), model.eval().network
    assert torch.equal(network(graph, x), network(graph, relabelled))
    assert not torch.allclose(model(graph, x), model(graph, relabelled))
