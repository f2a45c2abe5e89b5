import pytest
import torch

import sheafdgl as sd
from sheafdgl.training.screening import telling_columns
from tests.plugins.tasks.test_composed import trained


def haystack(objective):
    x = torch.randn(300, 60, generator=torch.Generator().manual_seed(0))
    value = x[:, 7] + x[:, 40]
    labels = {
        "classification": value > 0,
        "regression": 1e6 * value,
        "multilabel": x[:, [7, 40]] > 0,
    }
    graph = sd.Hypergraph.from_hyperedges([[0, 1]], 300)
    return sd.Dataset(graph, x, labels[objective], objective=objective)


@pytest.mark.parametrize("objective", ["classification", "regression", "multilabel"])
def test_the_trained_model_reads_only_the_columns_that_tell(objective):
    data = haystack(objective)
    model = trained(data, screen_features=0.01, hyperedge_features="input-mean", epochs=3).model
    for layer in model.encoder, model.hyperedge_features[0].linear:
        assert layer.weight.any(1).nonzero().flatten().tolist() == [7, 40]
    model(data.graph, data.features).sum().backward()
    assert model.encoder.weight.grad.any(1).all()  # and it can be trained on as any other


def test_of_pure_noise_and_constants_one_column_is_kept():
    torch.manual_seed(0)
    features = torch.cat([torch.randn(50, 200), torch.ones(50, 1)], dim=1).to_sparse()
    assert telling_columns(features, torch.randn(50, 2), 0.01).sum() == 1


def test_where_it_cannot_work_it_says_so():
    data = sd.Dataset(sd.load_dataset("karate").graph, None, torch.arange(34) % 2)
    with pytest.warns(sd.SheafWarning, match="screen_features has no effect"):
        trained(data, screen_features=0.1, epochs=1)


def test_a_plugins_layers_on_hidden_states_are_left_alone():
    class Inner(torch.nn.Module):
        uses_sheaf = False

        def __init__(self, dims):
            super().__init__()
            self.linear = sd.nn.InputLinear(dims.hidden, dims.hidden)

        def forward(self, x, context):
            return self.linear(x.flatten(1)).view_as(x)

    sd.register("backbone", "inner", Inner)
    settings = {"backbone": "inner", "maps": "trivial", "screen_features": 0.01, "epochs": 1}
    assert trained(haystack("classification"), **settings).model.backbone.linear.weight.all()
