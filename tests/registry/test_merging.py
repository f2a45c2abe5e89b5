"""What the rules in `resolve` can ask of the merged settings."""

import pytest

import sheafdgl as sd
from sheafdgl.registry.experiment import Experiment, Level
from sheafdgl.registry.merging import Settings


def merged(*levels):
    named = tuple(Level(level, f"level {k}") for k, level in enumerate(levels))
    return Settings(Experiment("e", (), {}, named))


def test_a_default_yields_to_any_level_and_keeps_options():
    settings = merged({"lr": 0.5, "maps.offset": 1}, {"backbone": "mlp"})
    for key, value in {"lr": 0.1, "layers": 3, "maps": "general"}.items():
        settings.default(key, value, "backbone")
    assert [settings[key].value for key in ("lr", "layers", "maps")] == [0.5, 3, "general"]
    assert settings["maps"].options["offset"].value == 1


def test_only_what_comes_before_its_cause_is_inherited():
    settings = merged({"lr": 0.5}, {"backbone": "mlp", "stalk": 2}, {"layers": 3})
    for key in ("lr", "stalk", "layers"):
        settings.drop_inherited(key, "backbone")
    assert settings.keys() == {"backbone", "stalk", "layers"}


def test_a_cause_that_is_left_at_its_default_comes_first():
    settings = merged({"lr": 0.5})
    with pytest.warns(sd.SheafWarning, match="level 0: lr has no effect, since the patience 0 is"):
        settings.drop_unused(["lr", "layers"], "patience", "is off")
    assert not settings
