import inspect

import pytest
from torch import nn

import sheafdgl as sd
from sheafdgl.plugin_system.catalog import Catalog


class Scaled(nn.Module):
    def __init__(self, *, rate: float = 0.5):
        super().__init__()
        self.rate = rate

    def forward(self, sheaf, x):
        return self.rate * x


def test_a_registered_plugin_can_be_created_and_built_into_a_model():
    sd.register("laplacian", "scaled", Scaled)
    assert sd.create("laplacian", "scaled", rate=2).rate == 2
    model = sd.build_model("sheaf-hypergnn", 3, 2, layers=3, laplacian={"name": "scaled"})
    assert sum(isinstance(module, Scaled) for module in model.modules()) == 3


def test_a_name_is_replaced_only_on_request():
    with pytest.raises(sd.PluginError, match=r"'linear' from sheafdgl exists.*replace=True"):
        sd.register("laplacian", "linear", Scaled)
    sd.register("laplacian", "linear", Scaled, replace=True)
    assert isinstance(sd.create("laplacian", "linear"), Scaled)


def test_create_passes_on_what_a_plugin_asks_for():
    assert sd.create("maps", "diagonal", dims=sd.Dims(stalk=3)).stalk == 3
    with pytest.raises(sd.ConfigError, match="needs the argument dims="):
        sd.create("maps", "diagonal")


@pytest.mark.parametrize(
    ("kind", "name", "nearest"),
    [("laplacian", "mediator", "mediators"), ("map", "diagonal", "maps")],
)
def test_an_unknown_name_gets_the_nearest(kind, name, nearest):
    with pytest.raises(sd.ConfigError, match=f"Did you mean '{nearest}'"):
        sd.create(kind, name)


def test_every_built_in_loads_and_lists_its_own_docstring():
    for plugin in Catalog():
        assert plugin.doc, plugin
        assert plugin.doc == inspect.cleandoc(plugin.load().__doc__), plugin  # read without import
