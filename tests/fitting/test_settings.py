from pathlib import Path

import pytest

import sheafdgl as sd
from sheafdgl.fitting.settings import Request
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.registry.experiment import Level
from sheafdgl.registry.registry import Registry, bundled

TRAITS = ["wide_features", "hyperedge_features"]


def request(model="sheaf-hypergnn", **settings):
    return Request.of(Registry.find().model(model), Level(settings, "--set"), Catalog())


@pytest.mark.parametrize("model", bundled().models)
def test_the_defaults_suit_every_model_without_a_warning(model):
    config = request(model).config(TRAITS)
    assert (config.patience, config.input_dropout) == (50, 0.6)
    assert config.hyperedge_features is None or config.hyperedge_features.name == "given"
    assert config.backbone.name != "diffusion" or config.backbone.options["restart"] == 0.2


def test_set_wins_over_every_default():
    settings = {"epochs": 7, "input_dropout": 0.0, "backbone.restart": 0.0, "split.train": 0.5}
    config = request(**settings, hyperedge_features="cp").config(TRAITS)
    assert (config.epochs, config.input_dropout, config.backbone.options["restart"]) == (7, 0, 0)
    assert (config.split.train, config.split.valid) == (0.5, 0.15)
    assert config.hyperedge_features.name == "cp"


def test_a_registry_wins_over_the_defaults_and_its_dataset_is_not_loaded():
    Path("registry.toml").write_text(
        "[defaults]\npatience = 3\n"
        '[models.mine]\nbackbone = { name = "diffusion", restart = 0.5 }\n'
        '[experiments.tuned]\nmodel = "mine"\ndataset = "absent"\nruns = 5\nepochs = 9\n'
    )
    config = request("tuned").config(())
    assert (config.patience, config.epochs, config.backbone.options["restart"]) == (3, 9, 0.5)


def test_the_baseline_trains_as_the_model_does():
    asked = request(epochs=7, batch_size=32, seed=4, stalk=2)
    baseline = asked.baseline(asked.config(()))
    assert (baseline.backbone.name, baseline.stalk) == ("mlp", 1)
    assert (baseline.epochs, baseline.batch_size, baseline.seed) == (7, 32, 4)


@pytest.mark.parametrize("key", ["runs", "dataset", "dataset.alpha", "record_energy"])
def test_a_setting_that_fit_does_not_use_is_an_error(key):
    with pytest.raises(sd.ConfigError, match=f"--set: {key.split('.')[0]} does not apply"):
        request(**{key: 2})
