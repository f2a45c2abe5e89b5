"""`fit` on one table, under scikit-learn's conventions."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from sheafdgl.errors import ConfigError, DataError, SheafWarning
from sheafdgl.fitting.fit import fit
from sheafdgl.saved.trained import load_model

_LABEL, _FILLER = "(label)", "(row)"  # the second keeps a row whose other cells are all blank


class _Estimator(BaseEstimator):
    _task: ClassVar[str]

    def __init__(
        self,
        groups: Sequence[str | int] = (),
        *,
        model: str | None = None,
        budget: float | None = None,
        metric: str | None = None,
        time: str | None = None,
        ignore: Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.groups = groups
        self.model = model
        self.budget = budget
        self.metric = metric
        self.time = time
        self.ignore = ignore
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def _fit(self, table: Any, labels: np.ndarray) -> Self:
        if not len(self.groups):
            raise ConfigError("Name the columns whose values are groups, with groups=[...].")
        check_consistent_length(table, labels)
        frame = _as_frame(table)
        self.n_features_in_ = frame.shape[1]
        if isinstance(table, pd.DataFrame):
            self.feature_names_in_ = np.asarray(frame.columns, object)
        options = self.get_params(deep=False)
        settings, seed = options.pop("settings") or {}, options.pop("random_state")
        options |= {"label": _LABEL, "task": self._task, "split": "", **settings}
        options |= {} if seed is None else {"seed": seed}
        with warnings.catch_warnings():  # how columns were encoded is in the report
            warnings.filterwarnings("ignore", "the table: (encoded|imputed)", SheafWarning)
            self.model_ = fit(frame.assign(**{_LABEL: labels}), **options)
        self.report_ = self.model_.report
        return self

    def _predict(self, table: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = _as_frame(table)
        if not isinstance(table, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            frame.columns = self.feature_names_in_
        predictions = self.model_.predict(frame.assign(**{_FILLER: 0}))
        if len(predictions) != len(frame):
            raise DataError("Two rows have the same id. Drop one, or drop the id column.")
        return predictions

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as the files of its folder."""
        state = dict(super().__getstate__())
        if "model_" in state:
            with tempfile.TemporaryDirectory() as scratch:
                folder = state["model_"].save(Path(scratch, "model"))
                state["model_"] = {file.name: file.read_bytes() for file in folder.iterdir()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            with tempfile.TemporaryDirectory() as scratch:
                for name, content in state["model_"].items():
                    Path(scratch, name).write_bytes(content)
                plugins = (state["settings"] or {}).get("plugins", ())
                state = state | {"model_": load_model(scratch, plugins)}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class SheafClassifier(ClassifierMixin, _Estimator):
    """Predicts a class for each row. New rows join the groups of those that it was fitted on.

    Once fitted, it has the `TrainedModel` as `model_`, and its held-out scores as `report_`.

    Args:
        groups: The columns whose values are groups. Those of an array go by their numbers.
        model: As for `fit`. By default several are tried.
        budget: Seconds to spend on learning.
        metric: What to choose models and thresholds by.
        time: A column of dates or numbers. The latest rows are then held out.
        ignore: Columns that are not features.
        settings: Other keywords of `fit`, such as {"epochs": 50}.
        device: "auto", "cpu" or "cuda:K".
        random_state: The seed, which is 0 by default.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> people, sides = pd.DataFrame({"club": list("abcd") * 25}), [3, 7] * 50
        >>> model = sd.SheafClassifier(groups=["club"], model="logistic").fit(people, sides)
        >>> model.predict(pd.DataFrame({"club": ["d", "a"]}))
        array([7, 3])
    """

    _task = "node-classification"

    def fit(self, X: Any, y: Any) -> Self:
        """A row whose label is None or NaN is unlabelled, and still a member of its groups."""
        labels = pd.Series(y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True))
        check_classification_targets(known := np.asarray(labels.dropna().infer_objects()))
        self.classes_ = np.unique(known)
        codes = pd.Index(self.classes_).get_indexer(labels)
        return self._fit(X, np.where(codes < 0, np.nan, codes))

    def predict(self, X: Any) -> np.ndarray:
        """Where a class is rare, it is predicted from a threshold below one half."""
        codes = self._predict(X).prediction.to_numpy(int)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        probabilities = self._predict(X).filter(like="p_").to_numpy(float)
        return probabilities / probabilities.sum(1, keepdims=True)


class SheafRegressor(RegressorMixin, _Estimator):
    """Predicts a number for each row. It is `SheafClassifier` in every other way.

    Args:
        groups: The columns whose values are groups. Those of an array go by their numbers.
        model: As for `fit`. By default several are tried.
        budget: Seconds to spend on learning.
        metric: What to choose models by.
        time: A column of dates or numbers. The latest rows are then held out.
        ignore: Columns that are not features.
        settings: Other keywords of `fit`, such as {"epochs": 50}.
        device: "auto", "cpu" or "cuda:K".
        random_state: The seed, which is 0 by default.

    Example:
        >>> import pandas as pd, sheafdgl as sd
        >>> flats, rents = pd.DataFrame({"street": list("abcd") * 25}), [500, 900] * 50
        >>> model = sd.SheafRegressor(groups=["street"], model="linear").fit(flats, rents)
        >>> model.predict(pd.DataFrame({"street": ["d", "a"]})).round(-2)
        array([900., 500.])
    """

    _task = "node-regression"

    def fit(self, X: Any, y: Any) -> Self:
        """A row whose label is NaN is unlabelled, and still a member of its groups."""
        return self._fit(X, column_or_1d(y, dtype=float, warn=True))

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X).prediction.to_numpy()


def _as_frame(table: Any) -> pd.DataFrame:
    return pd.DataFrame(table).reset_index(drop=True).rename(columns=str).infer_objects()
