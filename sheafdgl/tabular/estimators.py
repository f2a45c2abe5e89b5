"""`fit` on one table, under scikit-learn's conventions."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from sheafdgl.data.labels import Objective
from sheafdgl.errors import ConfigError, DataError, SheafWarning
from sheafdgl.io.opening import as_frame
from sheafdgl.tabular.fit import fit
from sheafdgl.tabular.model import load_model

_LABEL, _FILLER = "(label)", "(row)"  # the second keeps a row whose other cells are all blank


class _Estimator(BaseEstimator):
    _objective: ClassVar[Objective]

    def __init__(
        self,
        groups: Sequence[str | int] | Mapping[str, Sequence[str]] = (),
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

    def _fit(self, frame: pd.DataFrame, labels: np.ndarray) -> Self:
        if not len(self.groups):
            raise ConfigError("Name the columns whose values are groups, with `groups=`.")
        check_consistent_length(frame, labels)
        options = self.get_params(deep=False)
        settings, seed = options.pop("settings") or {}, options.pop("random_state")
        options |= {"task": f"node-{self._objective}", "split": "", "id_column": "", **settings}
        if seed is not None:
            options["seed"] = seed
        with warnings.catch_warnings():  # how columns were encoded is in the report
            warnings.filterwarnings("ignore", "the table: (encoded|imputed|left out)", SheafWarning)
            self.model_ = fit(frame.assign(**{_LABEL: labels}), label=_LABEL, **options)
        self.report_ = self.model_.report
        return self

    def _predict(self, table: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = self._frame(table, reset=False).assign(**{_FILLER: 0})
        frame.index -= len(frame)  # a row's place is no id, and must not match a fitted row's
        return self.model_.predict(frame)

    def _frame(self, table: Any, reset: bool) -> pd.DataFrame:
        """Check the input. Columns are found by name if the fit's had names, or else by place."""
        table = as_frame(table)
        if isinstance(table, pd.DataFrame):
            has_names = all(isinstance(name, str) for name in table.columns)
            if reset or not (has_names and hasattr(self, "feature_names_in_")):
                validate_data(self, table, reset=reset, skip_check_array=True)
        else:
            table = validate_data(
                self,
                table,
                reset=reset,
                dtype=None,
                ensure_all_finite="allow-nan",
                ensure_min_samples=2 if reset else 1,
            )
            table, has_names = pd.DataFrame(table), False
        if not (has_names and hasattr(self, "feature_names_in_")):
            names = getattr(self, "feature_names_in_", range(self.n_features_in_))
            table = table.set_axis(list(map(str, names)), axis=1)
        return table.reset_index(drop=True).infer_objects()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as the files of its folder."""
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
        budget: The work to spend on learning, as for `fit`.
        metric: What to choose models and thresholds by.
        time: A column of dates or numbers. A row then sees only earlier rows.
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

    _objective = "classification"

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a model. A row whose label is None or NaN is still a member of its groups."""
        frame = self._frame(X, reset=True)
        labels = pd.Series(y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True))
        check_classification_targets(known := np.asarray(labels.dropna().infer_objects()))
        self.classes_ = np.unique(known)
        codes = pd.Index(self.classes_).get_indexer(labels)
        return self._fit(frame, np.where(codes < 0, np.nan, codes))

    def predict(self, X: Any) -> np.ndarray:
        """Predict classes. A rare one is predicted from a threshold below one half."""
        codes = self._predict(X).prediction.to_numpy(int)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict probabilities [rows, classes], in the order of `classes_`."""
        probabilities = self._predict(X).filter(like="p_").to_numpy(float)
        return probabilities / probabilities.sum(1, keepdims=True)


class SheafRegressor(RegressorMixin, _Estimator):
    """Predicts a number for each row. It is `SheafClassifier` in every other way.

    Args:
        groups: The columns whose values are groups. Those of an array go by their numbers.
        model: As for `fit`. By default several are tried.
        budget: The work to spend on learning, as for `fit`.
        metric: What to choose models by.
        time: A column of dates or numbers. A row then sees only earlier rows.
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

    _objective = "regression"

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a model. A row whose label is NaN is still a member. Durations are seconds."""
        frame, labels = self._frame(X, reset=True), column_or_1d(y, warn=True)
        if infer_dtype(labels).startswith("timedelta"):
            labels = pd.to_timedelta(labels).total_seconds()
        elif infer_dtype(labels).startswith("date"):
            raise DataError("The labels are dates. Subtract a date from them to get durations.")
        return self._fit(frame, column_or_1d(labels, dtype=float))

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X).prediction.to_numpy()
