"""Averaging candidates, calibrating them, and choosing thresholds, all on validation rows."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize

from sheafdgl.fitting.problem import Problem
from sheafdgl.saved.predictor import Blend
from sheafdgl.saved.scores import Scored
from sheafdgl.training.floors import Link

Outputs = Mapping[int, np.ndarray]  # [n,C] for each candidate

PULL = 10.0  # on the weights towards their start, in units of one row's loss
SMALLEST_SHARE = 0.08  # a candidate with less is not worth keeping


def choose_blend(problem: Problem, outputs: Outputs, rows: np.ndarray) -> Blend:
    """A weighted average, from the candidates' outputs for some labelled rows.

    If the user named a metric, one candidate that is better by it wins. So does the best one where
    the task's outputs are of its own kind, and cannot be averaged or calibrated.
    """
    decoder, labels, targets = problem.decoder, problem.labels[rows], problem.rows.targets[rows]

    def merit(option: Blend) -> float:
        scored = Scored.of(decoder, labels, option.combine(outputs), option.thresholds)
        sign = -1 if decoder.metric(problem.metric).lower_is_better else 1
        return -np.inf if (value := scored.metric(problem.metric)) is None else sign * value

    def with_thresholds(option: Blend) -> Blend:
        predictions = decoder.predict(option.combine(outputs))
        cuts = decoder.choose_thresholds(labels, predictions, problem.metric, problem.is_lopsided)
        return option.model_copy(update={"thresholds": cuts})

    if (link := problem.link) is None:
        return max((Blend.of_one(k, outputs[k].shape[1]) for k in outputs), key=merit)
    singles = [_calibrated(link, outputs, targets, {k: 1.0}) for k in outputs]
    average = _average(link, outputs, targets, singles)
    if not problem.asked_metric:
        return with_thresholds(average)
    return max(map(with_thresholds, [average, *singles]), key=merit)


def shares_of(blend: Blend, outputs: Outputs) -> dict[int, float]:
    """Each member's part in the spread of the blend. Timid outputs get a large weight."""
    spreads = {k: outputs[k].std(0).mean() if len(outputs[k]) else 1 for k in blend.weights}
    parts = {k: float(weight * spreads[k]) + 1e-12 for k, weight in blend.weights.items()}
    return {k: part / sum(parts.values()) for k, part in parts.items()}


def _average(link: Link, outputs: Outputs, targets: np.ndarray, singles: list[Blend]) -> Blend:
    losses = np.array([link.losses(one.combine(outputs), targets) for one in singles])
    gaps = losses - losses[losses.mean(1).argmin()]
    # With few rows the weights stay near this start, which favours those not clearly worse.
    odds = np.exp(-((gaps.mean(1) / (gaps.std(1) + 1e-12)) ** 2) * len(targets) / 4) + 1e-9
    start = dict(zip(outputs, odds / odds.sum(), strict=True))
    shares = shares_of(_calibrated(link, outputs, targets, start), outputs)
    kept = [k for k, share in shares.items() if share >= SMALLEST_SHARE]
    total = sum(start[k] for k in kept)
    return _calibrated(link, outputs, targets, {k: start[k] / total for k in kept})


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
