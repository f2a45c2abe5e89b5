"""The learners that a network has to beat: a linear model and boosted trees.

Both take inputs [n,F], dense or sparse and of about unit scale, and targets [n,C]: one-hot classes,
0/1 tags, or a standardised value. Both give outputs [n,C], as a network does: logits or values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy import special

from sheafdgl.training.matrices import Matrix

PENALTIES = 10.0 ** np.arange(0, -7.1, -0.5)
MOST_ROUNDS = 1000
PATIENCE = 30  # rounds
WORTHWHILE = 1e-4  # a fall in the validation loss


@dataclass
class Budget:
    """An allowance of work, in the seconds that one core of a recent CPU would need for it.

    Work is estimated from sizes and never timed, so a seed gives one model on any machine.
    """

    seconds: float = math.inf
    spent: float = 0.0

    @property
    def is_spent(self) -> bool:
        return self.spent > self.seconds


class Link(NamedTuple):
    """An objective's map from outputs to predictions, and a loss with gradient mean − target."""

    mean: Callable[[np.ndarray], np.ndarray]
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray]
    boosting: str  # LightGBM's objective


LINKS = {
    "classification": Link(
        lambda z: special.softmax(z, axis=1),
        lambda z, y: -(y * special.log_softmax(z, axis=1)).sum(1),
        "multiclass",
    ),
    "multilabel": Link(special.expit, lambda z, y: (np.logaddexp(0, z) - y * z).sum(1), "binary"),
    "regression": Link(lambda z: z, lambda z, y: ((z - y) ** 2).sum(1) / 2, "regression"),
}


class Examples(NamedTuple):
    inputs: Matrix
    targets: np.ndarray
    weights: np.ndarray | None = None  # [n], with a mean of about 1

    def loss(self, link: Link, outputs: np.ndarray) -> float:
        return float(np.average(link.losses(outputs, self.targets), weights=self.weights))


@dataclass(frozen=True, eq=False)
class Linear:
    """Logistic or ridge regression.

    Unlike scikit-learn's, it stops when a budget is spent, fits all tags at once, and keeps an
    output for a class that the training rows lack.
    """

    coefficients: np.ndarray  # [F+1,C], with the intercepts last
    penalty: float

    @classmethod
    def choose(
        cls,
        link: Link,
        train: Examples,
        valid: Examples,
        budget: Budget | None = None,
        seed: int = 0,
    ) -> "Linear":
        """Fit with the penalty that validates best, within the budget."""
        best, lowest = cls(np.zeros((train.inputs.shape[1] + 1, train.targets.shape[1])), 1), np.inf
        for penalty in PENALTIES[PENALTIES * len(train.targets) <= 3000]:
            model = cls(best.coefficients, penalty).refit(link, train, budget)
            if (loss := valid.loss(link, model.outputs(valid.inputs))) > lowest - WORTHWHILE:
                break
            best, lowest = model, loss
            if budget and budget.is_spent:
                break
        return best

    def refit(self, link: Link, train: Examples, budget: Budget | None = None) -> "Linear":
        from scipy import optimize

        shape, rows, work = self.coefficients.shape, len(train.targets), budget or Budget()
        cost = 5e-10 * train.inputs.size * (2 + shape[1] / 4) + 5e-8 * (rows + shape[0]) * shape[1]
        shares = np.full(rows, 1 / rows) if train.weights is None else train.weights / rows

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            work.spent += 2e-4 + cost
            outputs = Linear(flat.reshape(shape), 0).outputs(train.inputs).astype(float)
            slopes = flat.reshape(shape)[:-1]
            errors = (link.mean(outputs) - train.targets) * shares[:, None]
            gradient = train.inputs.T @ errors.astype("f") + self.penalty * slopes
            loss = link.losses(outputs, train.targets) @ shares
            loss += self.penalty * (slopes**2).sum() / 2
            return loss, np.vstack([gradient, errors.sum(0)]).ravel()

        def stop_when_late(_: np.ndarray) -> None:
            if work.is_spent:
                raise StopIteration

        found = optimize.minimize(
            loss_and_gradient,
            self.coefficients.ravel(),
            method="L-BFGS-B",
            jac=True,
            callback=stop_when_late,
            options={"maxiter": 100, "ftol": 1e-6},
        )
        return Linear(found.x.reshape(shape), self.penalty)

    def outputs(self, inputs: Matrix) -> np.ndarray:
        coefficients = self.coefficients.astype("f")
        return inputs @ coefficients[:-1] + coefficients[-1]


@dataclass(frozen=True, eq=False)
class Trees:
    """LightGBM's boosted trees: one booster for all classes, or one for each tag."""

    boosters: tuple[Any, ...]
    width: int  # C
    seed: int = 0
    style: ClassVar[dict[str, Any]] = {}  # LightGBM's settings, over the usual ones

    @classmethod
    def choose(
        cls,
        link: Link,
        train: Examples,
        valid: Examples,
        budget: Budget | None = None,
        seed: int = 0,
    ) -> "Trees":
        """Fit with the rounds that validate best, within the budget."""
        import lightgbm

        boosters, work = [], budget or Budget()
        both = (_problems(link, part, seed, cls.style) for part in (train, valid))
        problems = list(zip(*both, strict=True))
        for done, ((settings, data), (_, held)) in enumerate(problems):
            until = work.spent + (work.seconds - work.spent) / (len(problems) - done)
            cost = settings.get("num_class", 1) * _tree_seconds(train.inputs, settings)
            booster = lightgbm.Booster(settings, data).add_valid(held.set_reference(data), "valid")
            best, lowest = 0, np.inf
            for number in range(1, MOST_ROUNDS + 1):
                booster.update()
                work.spent += cost
                if (loss := booster.eval_valid()[0][2]) < lowest - WORTHWHILE:
                    best, lowest = number, loss
                if number - best >= PATIENCE or work.spent > until:
                    break
            boosters.append(booster.model_to_string(best))
        return cls.parse(boosters, train.targets.shape[1], seed)

    @classmethod
    def parse(cls, texts: list[str], width: int, seed: int = 0) -> "Trees":
        """Rebuild the trees from what `texts` gave. The text holds numbers and no code."""
        import lightgbm

        return cls(tuple(lightgbm.Booster(model_str=text) for text in texts), width, seed)

    def texts(self) -> list[str]:
        return [booster.model_to_string() for booster in self.boosters]

    def refit(self, link: Link, train: Examples) -> "Trees":
        import lightgbm

        problems = zip(_problems(link, train, self.seed, self.style), self.boosters, strict=True)
        boosters = (lightgbm.train(*problem, old.current_iteration()) for problem, old in problems)
        return replace(self, boosters=tuple(boosters))

    def outputs(self, inputs: Matrix) -> np.ndarray:
        threads = torch.get_num_threads()
        raw = np.column_stack(
            [b.predict(inputs, raw_score=True, num_threads=threads) for b in self.boosters]
        ).astype("f")
        return raw if raw.shape[1] == self.width else np.hstack([-raw, raw]) / 2  # two classes


class ExtraTrees(Trees):
    """Small trees that split at random thresholds, which overfit less where examples are few."""

    style: ClassVar[dict[str, Any]] = {"extra_trees": True, "num_leaves": 8, "learning_rate": 0.1}


def _tree_seconds(inputs: Matrix, settings: dict[str, Any]) -> float:
    """Estimate the work of growing one tree."""
    rows, columns = inputs.shape
    histograms = 1.5e-9 * inputs.size + 1e-6 * columns * settings["num_leaves"]
    return 1e-4 + 6e-8 * rows + settings["feature_fraction"] * histograms


def _problems(
    link: Link, examples: Examples, seed: int, style: dict[str, Any]
) -> list[tuple[dict[str, Any], Any]]:
    """Return LightGBM's settings and data for each booster."""
    import lightgbm

    (rows, features), width = examples.inputs.shape, examples.targets.shape[1]
    settings = {
        "objective": link.boosting,
        "learning_rate": 0.05 if rows < 20_000 else 0.1,
        "num_leaves": 8 if rows < 2_000 else 16 if rows < 20_000 else 31,
        "min_data_in_leaf": int(np.clip(rows // 50, 1, 30)),
        "feature_fraction": 1.0 if features < 5 else 0.6 if features < 200 else 0.3,
        "bagging_fraction": 0.8 if rows > 100 else 1.0,
        "bagging_freq": 1,
        "lambda_l2": 5.0,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbosity": -1,
    } | style
    labels = list(examples.targets.T.copy())
    if link.boosting == "multiclass":
        labels = [examples.targets.argmax(1)]
        settings |= {"num_class": width} if width > 2 else {"objective": "binary"}
    return [
        (settings, lightgbm.Dataset(examples.inputs, y, weight=examples.weights, params=settings))
        for y in labels
    ]
