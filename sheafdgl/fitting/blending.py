"""Averaging candidates, calibrating them, and choosing thresholds, all on validation rows."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize

from sheafdgl.fitting.problem import Problem
from sheafdgl.saved.predictor import Blend
from sheafdgl.saved.scores import LOPSIDED, Scored
from sheafdgl.saved.targets import Thresholds
from sheafdgl.tasks.metrics import METRICS
from sheafdgl.training.floors import Link

Outputs = Mapping[int, np.ndarray]  # [n,C] for each candidate

PULL = 10.0  # on the weights towards their start, in units of one row's loss
SMALLEST_SHARE = 0.08  # a candidate with less is not worth keeping
FEWEST_POSITIVES = 5  # from which a threshold is chosen


def choose_blend(problem: Problem, outputs: Outputs, targets: np.ndarray) -> Blend:
    """A weighted average. If the user named a metric, one candidate that is better by it wins."""
    link = problem.target.link
    singles = [_calibrated(link, outputs, targets, {k: 1.0}) for k in outputs]
    losses = np.array([link.losses(one.combine(outputs), targets) for one in singles])
    gaps = losses - losses[losses.mean(1).argmin()]
    # With few rows the weights stay near this start, which favours those not clearly worse.
    odds = np.exp(-((gaps.mean(1) / (gaps.std(1) + 1e-12)) ** 2) * len(targets) / 4) + 1e-9
    start = dict(zip(outputs, odds / odds.sum(), strict=True))
    blend = _calibrated(link, outputs, targets, start)
    shares = shares_of(blend, outputs)
    kept = [k for k, share in shares.items() if share >= SMALLEST_SHARE]
    total = sum(start[k] for k in kept)
    blend = _calibrated(link, outputs, targets, {k: start[k] / total for k in kept})

    def merit(option: Blend) -> float:
        scored = Scored.of(problem.target, targets, option.combine(outputs), option.thresholds)
        sign = -1 if METRICS[problem.metric].lower_is_better else 1
        return sign * (scored.metric(problem.metric) or 0)

    def with_thresholds(option: Blend) -> Blend:
        thresholds = _thresholds(problem, option.combine(outputs), targets)
        return option.model_copy(update={"thresholds": thresholds})

    if not problem.asked_metric:
        return with_thresholds(blend)
    return max(map(with_thresholds, [blend, *singles]), key=merit)


def shares_of(blend: Blend, outputs: Outputs) -> dict[int, float]:
    """Each member's part in the spread of the blend. Timid outputs get a large weight."""
    spreads = {k: outputs[k].std(0).mean() if len(outputs[k]) else 1 for k in blend.weights}
    parts = {k: float(weight * spreads[k]) + 1e-12 for k, weight in blend.weights.items()}
    return {k: part / sum(parts.values()) for k, part in parts.items()}


def _calibrated(
    link: Link, outputs: Outputs, targets: np.ndarray, start: dict[int, float]
) -> Blend:
    """The weights and bias with the least loss."""
    stack = np.stack([outputs[k] for k in start], -1, dtype=float)
    first = np.array([*start.values()])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = np.split(flat, [len(first)])
        blended = stack @ weights + bias
        errors = link.mean(blended) - targets
        penalty = (PULL * ((weights - first) ** 2).sum() + bias @ bias) / 2
        loss = link.losses(blended, targets).sum() + penalty
        slopes = np.tensordot(errors, stack, 2) + PULL * (weights - first)
        return loss, np.append(slopes, errors.sum(0) + bias)

    width = targets.shape[1]
    bounds = [(0.0, None)] * len(first) + [(None, None)] * width
    guess = np.append(first, np.zeros(width))
    found = optimize.minimize(loss_and_gradient, guess, jac=True, bounds=bounds)
    weights, bias = (part.tolist() for part in np.split(found.x, [len(first)]))
    return Blend(weights=dict(zip(start, weights, strict=True)), bias=tuple(bias))


def _thresholds(problem: Problem, outputs: np.ndarray, targets: np.ndarray) -> Thresholds:
    """Those with the best F1, where rare classes or tags would otherwise seldom be predicted."""
    target = problem.target
    estimates, shares = target.estimates(outputs), targets.mean(0).astype(float)
    if target.objective == "multilabel":
        cuts = list(map(_best_cut, estimates.T, targets.T))
        return tuple(np.where(shares <= 1 - LOPSIDED, cuts, 0.5).tolist())
    if problem.metric != "macro-f1" and not (problem.is_lopsided and problem.metric != "accuracy"):
        return None
    if len(shares) == 2:
        rare = int(shares.argmin())
        cut = _best_cut(estimates[:, rare], targets[:, rare])
        return (1 - cut, cut) if rare else (cut, 1 - cut)
    smoothed = shares + 1 / len(targets)
    options = [tuple((smoothed**power).tolist()) for power in np.linspace(0, 1, 5)]
    scores = [Scored.of(target, targets, outputs, cuts).metric("macro-f1") or 0 for cuts in options]
    return options[int(np.argmax(scores))]


def _best_cut(probabilities: np.ndarray, truth: np.ndarray) -> float:
    from sklearn.metrics import precision_recall_curve

    if truth.sum() < FEWEST_POSITIVES:
        return float(np.clip(2 * probabilities.mean(), 0.01, 0.5))
    precision, recall, cuts = precision_recall_curve(truth, probabilities)
    best = int((precision * recall / (precision + recall + 1e-12))[:-1].argmax())
    return float(np.clip(cuts[max(best - 1, 0) : best + 1].mean(), 1e-6, 1 - 1e-6))
