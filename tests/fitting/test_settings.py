from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sheafdgl as sd
from sheafdgl.fitting.problem import Question, read_problem
from sheafdgl.fitting.settings import Request
from sheafdgl.plugin_system.catalog import Catalog
from sheafdgl.registry.experiment import Level
from sheafdgl.registry.registry import Registry, bundled


def request(model="sheaf-hypergnn", budget=None, **settings):
    return Request.of(
        model, None, Level(settings, "--set"), budget, Registry.find(), Catalog(), "cpu"
    )


@pytest.fixture(scope="module")
def problem():
    """With wide features and hyperedge features."""
    graph = sd.Hypergraph.from_hyperedges([[0, 1], [2, 3]], hyperedge_features=[[0], [1]])
    nodes = pd.DataFrame(np.arange(800).reshape(4, 200)).assign(y=list("abab"))
    return read_problem(graph, {"nodes": nodes}, Question("y"))


@pytest.mark.parametrize("model", bundled().models)
def test_the_defaults_suit_every_model_without_a_warning(model, problem):
    config = request(model).config(problem)
    assert (config.patience, config.input_dropout) == (50, 0.6)
    assert config.hyperedge_features is None or config.hyperedge_features.name == "given"
    assert config.backbone.name != "diffusion" or config.backbone.options["restart"] == 0.2


@pytest.mark.parametrize(
    ("arguments", "budget"),
    [
        ({"model": None}, 60),
        ({"model": None, "epochs": 5, "seed": 2}, 60),
        ({"model": None, "stalk": 2}, np.inf),
        ({"model": "boosted-trees"}, np.inf),
    ],
)
def test_it_searches_unless_a_model_is_named_or_shaped(arguments, budget):
    assert (request(**arguments).budget, request(**arguments).is_search) == (budget, budget == 60)


def test_a_floor_refuses_the_settings_of_a_network():
    with pytest.raises(sd.ConfigError, match="epochs does not apply, since logistic is no network"):
        request("logistic", epochs=3)
    with pytest.raises(sd.ConfigError, match="budget must be"):
        request(budget=0)


def test_set_wins_over_every_default(problem):
    settings = {"epochs": 7, "input_dropout": 0.0, "backbone.restart": 0.0, "split.train": 0.5}
    config = request(**settings, hyperedge_features="cp").config(problem)
    assert (config.epochs, config.input_dropout, config.backbone.options["restart"]) == (7, 0, 0)
    assert (config.split.train, config.split.valid) == (0.5, 0.15)
    assert config.hyperedge_features.name == "cp"


def test_a_registry_wins_over_the_defaults_and_its_dataset_is_not_loaded():
    Path("registry.toml").write_text(
        "[defaults]\npatience = 3\n"
        '[models.mine]\nbackbone = { name = "diffusion", restart = 0.5 }\n'
        '[experiments.tuned]\nmodel = "mine"\ndataset = "absent"\nruns = 5\nepochs = 9\n'
    )
    config = request("tuned").config()
    assert (config.patience, config.epochs, config.backbone.options["restart"]) == (3, 9, 0.5)


def test_an_experiments_task_that_fit_cannot_do_gives_way_to_the_labels_own():
    Path("registry.toml").write_text(
        '[experiments.tuned]\nmodel = "hypergnn"\nepochs = 9\n'
        'task = { name = "label-propagation", eigenvectors = 4 }\n'
    )
    with pytest.warns(sd.SheafWarning, match="'label-propagation'.*the label decides"):
        config = request("tuned").config()
    assert (config.task, config.epochs) == (None, 9)


def test_the_baseline_trains_as_the_model_does():
    asked = request(epochs=7, batch_size=32, seed=4, stalk=2)
    baseline = asked.counterpart("mlp", asked.config())
    assert (baseline.backbone.name, baseline.stalk) == ("mlp", 1)
    assert (baseline.epochs, baseline.batch_size, baseline.seed) == (7, 32, 4)


@pytest.mark.parametrize("key", ["runs", "dataset", "dataset.alpha", "record_energy"])
def test_a_setting_that_fit_does_not_use_is_an_error(key):
    with pytest.raises(sd.ConfigError, match=f"--set: {key.split('.')[0]} does not apply"):
        request(**{key: 2})
