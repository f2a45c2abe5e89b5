import json
import shutil
from pathlib import Path

import pytest

import sheafdgl as sd
from sheafdgl.runner.loading import read_results
from sheafdgl.runner.results import Run
from sheafdgl.runner.store import StoredRun
from sheafdgl.tuning.record import Tuning
from tests.runner.studies import SAMPLES

RESULT = SAMPLES / "result-v1.json"


def test_the_samples_open():
    (result,) = read_results(RESULT)
    assert (result.label, len(result.runs)) == ("karate/sample [epochs=3]", 2)
    stored = StoredRun.read(SAMPLES / "run-v1.json")
    assert stored.run == result.runs[0]
    assert stored.recipe["settings"]["epochs"] == 3
    tuning = Tuning.read(SAMPLES / "tuning-v1.json")
    assert (tuning.best.number, tuning.best.score) == (0, 0.625)


@pytest.mark.parametrize(
    ("name", "kind"), [("result", sd.Result), ("run", StoredRun), ("tuning", Tuning)]
)
def test_a_newer_version_is_refused(name, kind):
    text = (SAMPLES / f"{name}-v1.json").read_text()
    Path("new.json").write_text(text.replace('"version": 1', '"version": 3'))
    with pytest.raises(sd.DataError, match=r"new\.json has version 3.*Upgrade"):
        kind.read(Path("new.json"))


def test_results_load_into_a_frame_by_run_or_by_epoch():
    (result,) = read_results(RESULT)
    frame = sd.load_results(RESULT)
    assert frame.seed.tolist() == [0, 1]
    assert frame.test_accuracy.mean() == pytest.approx(result.test_accuracy.mean)
    assert frame.loc[0, ["maps", "maps.activation", "epochs"]].tolist() == ["diagonal", "tanh", 3]
    epochs = sd.load_results(RESULT, per="epoch")
    assert epochs.epoch.tolist() == [1, 2, 3, 1, 2, 3]
    assert epochs.train_loss[3] == result.runs[1].history[0]["train_loss"]


def test_other_files_are_passed_over_and_damaged_ones_are_reported():
    with pytest.raises(sd.DataError, match="no results in results"):
        sd.load_results()
    Path("results").mkdir()
    for sample in ("result", "run", "tuning"):
        shutil.copy(SAMPLES / f"{sample}-v1.json", "results")
    Path("results/list.json").write_text("[]")
    Path("results/cut.json").write_text(RESULT.read_text()[:100])
    with pytest.warns(sd.SheafWarning, match=r"cut\.json is not valid JSON"):
        assert len(read_results("results")) == 1


def test_any_name_has_a_file_of_its_own_inside_the_folder():
    (result,) = read_results(RESULT)
    names = [".runs/x", "a b", "a%20b", "g/path=../../x", "é" * 300, "é" * 301, "a", "a.json/b"]
    names += ["g/path=folder/", "g/path=folder//x", "g/path=folder/x"]
    for name in names:
        path = result.model_copy(update={"name": name, "changes": {}}).save("out")
        assert path.resolve().is_relative_to(Path("out").resolve())
    assert sorted(found.name for found in read_results("out")) == sorted(names)


def test_an_experiment_that_is_there_twice_is_not_merged():
    (result,) = read_results(RESULT)

    def save(folder, seed):
        runs = [result.runs[0].model_copy(update={"seed": seed})]
        return result.model_copy(update={"changes": {}, "runs": runs}).save(folder)

    save("results", 0), save("results/before", 1)
    path = save("results/after", 2)
    path.rename(path.with_stem("copy"))
    save("results/after", 3)
    assert sd.load_results().set_index("seed").experiment.to_dict() == {
        0: "karate/sample",
        1: "before/karate/sample",
        2: "after/karate/copy",
        3: "after/karate/sample",
    }


@pytest.mark.parametrize(
    ("name", "kind"), [("result", sd.Result), ("run", StoredRun), ("tuning", Tuning)]
)
def test_each_version_opens_with_all_that_it_holds(name, kind):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], old[key]) for key in old.keys() - {"version"})
        return (
            all(map(holds, new, old)) and len(new) == len(old)
            if isinstance(old, list)
            else new == old
        )

    for version in range(1, kind.stored_as.version + 1):
        path = SAMPLES / f"{name}-v{version}.json"
        assert holds(kind.read(path).model_dump(mode="json"), json.loads(path.read_text()))
        assert kind.model_validate_json(path.read_text()) == kind.read(path)


def test_a_version_1_result_gains_its_metrics_and_the_one_selected_by():
    old = json.loads(RESULT.read_text())
    old["config"]["select_by"] = "macro-f1"
    result, first = sd.Result(**old), old["runs"][0]
    assert result.runs[0].metrics["valid"] == {
        "accuracy": first["valid_accuracy"],
        "macro-f1": first["valid_macro_f1"],
    }
    assert result.metrics["accuracy"].model_dump() == old["test_accuracy"]
    assert (result.version, result.measure().name) == (2, "macro-f1")


def test_a_metric_is_summed_up_over_the_runs_that_have_it():
    scores = [{"auroc": 0.5, "own-loss": -3}, {"own-loss": 5}]
    runs = [Run(seed=k, metrics={"valid": {}, "test": test}) for k, test in enumerate(scores)]
    result = sd.Result(name="a", config={}, runs=runs)
    assert {name: score.mean for name, score in result.metrics.items()} == {
        "auroc": 0.5,
        "own-loss": 1,
    }
    assert result.test_accuracy is None
    assert sd.load_results(result.save("out")).test_own_loss.tolist() == [-3, 5]
