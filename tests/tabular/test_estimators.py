import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import sheafdgl as sd
from tests.tabular.clubs import NEW, OLD, quiet

pytestmark = quiet
COLUMNS = ["x", "club", "desk"]
X, NEW_X = OLD[COLUMNS], NEW[COLUMNS]


def classifier(**options):
    return sd.SheafClassifier(**{"groups": ["club", "desk"], "model": "logistic"} | options)


@pytest.mark.parametrize("classes", [["z", "a"], [10, 9], [True, False]])
def test_predictions_have_the_labels_type_and_follow_classes_(classes):
    old, new = (np.array(classes)[table.club % 2] for table in (OLD, NEW))
    model = classifier().fit(X, old)
    assert model.predict(NEW_X).tolist() == new.tolist()
    assert model.classes_[model.predict_proba(NEW_X).argmax(1)].tolist() == new.tolist()


def test_it_clones_and_pickles():
    model = classifier(model="hypergnn", settings={"epochs": 3}, random_state=4)
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(model)).predict(NEW_X)
    expected = model.fit(X, OLD.side).predict_proba(NEW_X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(NEW_X), expected)
    assert np.array_equal(clone(model).fit(X, OLD.side).predict_proba(NEW_X), expected)


def test_it_works_in_a_pipeline_a_cross_validation_and_a_grid():
    regressor = sd.SheafRegressor(groups=[1], model="linear")
    pipeline = make_pipeline(FunctionTransformer(np.asarray), regressor)
    assert cross_val_score(pipeline, X, OLD.pay, cv=2).min() > 0.9
    grid = {"groups": [["desk"], ["club"]]}
    search = GridSearchCV(classifier(), grid, scoring="roc_auc", cv=2).fit(X, OLD.side)
    assert search.best_params_ == {"groups": ["club"]}


@pytest.mark.filterwarnings("ignore:.*imputed")
def test_blank_labels_and_blank_rows_keep_their_places():
    model = classifier().fit(X, OLD.side.where(OLD.id % 2 > 0))
    rows = pd.concat([NEW_X[:1] * np.nan, NEW_X])
    assert list(model.classes_) == ["left", "right"]
    assert list(model.predict(rows)[1:]) == list(NEW.side)


def test_columns_are_found_by_name_in_a_frame_and_by_place_in_an_array():
    model = classifier().fit(X, OLD.side)
    expected = model.predict_proba(NEW_X)
    for table in (NEW_X[COLUMNS[::-1]], pa.table(NEW_X)):  # polars goes the same way as Arrow
        assert np.array_equal(model.predict_proba(table), expected)

    model.set_params(groups=[1, 2]).fit(X.to_numpy(), OLD.side)
    assert not hasattr(model, "feature_names_in_")
    assert np.allclose(model.predict_proba(NEW_X.to_numpy()), expected)
    with pytest.raises(ValueError, match="4 features, but SheafClassifier is expecting 3"):
        model.predict(NEW_X.assign(more=0).to_numpy())


def test_a_repeated_row_is_predicted_each_time():
    model = classifier().fit(OLD[["id", *COLUMNS]], OLD.side)
    assert len(model.predict(NEW.iloc[[0, 0, 1]])) == 3


@pytest.mark.filterwarnings("ignore::sheafdgl.SheafWarning")
@parametrize_with_checks(
    [sd.SheafClassifier([0], model="logistic"), sd.SheafRegressor([0], model="linear")],
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_the_first_column_of_an_array_may_be_the_time():
    table = np.column_stack([OLD.index, OLD.club])
    model = sd.SheafClassifier(groups=[1], time=0, model="logistic").fit(table, OLD.side)
    assert model.report_.scheme == "time"


def test_durations_are_predicted_in_seconds():
    waits = pd.to_timedelta(OLD.pay, "s").mask(OLD.index < 3)
    model = sd.SheafRegressor(groups=["club"], model="linear").fit(OLD[["club"]], waits)
    assert model.predict(NEW[["club"]]) == pytest.approx(NEW.pay.to_numpy(), rel=0.1)
