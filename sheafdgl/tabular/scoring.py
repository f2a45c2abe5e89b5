"""Scoring a finished search on its test rows, for the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from sheafdgl.data.folds import Fold
from sheafdgl.display.text import first_few
from sheafdgl.errors import warn
from sheafdgl.tabular.blending import Blend
from sheafdgl.tabular.candidates import Floor
from sheafdgl.tabular.evaluation import Evaluation, Predicted, Scores
from sheafdgl.tabular.report import CandidateScore, Report
from sheafdgl.tabular.search import Round, Search
from sheafdgl.tasks.measures import Measure

MOST_REFITTED = 100_000  # training rows, to find what a kind of group is worth

Blends = Sequence[tuple[Round, Blend]]


def report_of(search: Search) -> Report:
    """Score each split's test rows by a blend that its own validation rows chose."""
    problem, split = search.problem, search.rounds[0].split
    blends = [(one, search.choose(search.rivals, [one])) for one in search.rounds]
    if predicted := _predicted(search, blends, "test"):
        evaluation = predicted.evaluate(problem.metric, problem.rows.targets[split.train.numpy()])
        _warn_if_never_predicted(evaluation)
    else:
        measures = tuple(map(Measure.of, problem.decoder.task.metrics))
        evaluation = Evaluation(metric=problem.metric, measures=measures)
    names = list(dict.fromkeys(search.candidates[k].name for k in search.blend.weights))
    return Report(
        **dict(evaluation),
        name=names[0] if len(names) == 1 else f"an average of {', '.join(names)}",
        task=problem.task,
        level=problem.schema.level,
        train_nodes=len(split.train),
        valid_nodes=len(split.valid),
        test_nodes=len(split.test),
        problem=str(problem),
        scheme=problem.holdout.scheme,
        splits=len(search.rounds),
        candidates=tuple(_score_alone(search, k) for k in range(len(search.candidates))),
        if_labels_arrive=_if_labels_arrive(search, *blends[0]) if predicted else None,
        **(_without_each_group(search) if predicted else {}),
        remarks=tuple(_remarks(search)),
    )


def _predicted(search: Search, blends: Blends, part: str) -> Predicted | None:
    """The predictions for the "valid" or "test" rows of all the splits, if there are any."""
    problem, pieces = search.problem, []
    for one, blend in blends:
        if len(rows := getattr(one.split, part).numpy()):
            outputs = blend.combine(getattr(one, part))
            pieces.append(
                Predicted.of(problem.decoder, problem.labels[rows], outputs, blend.thresholds)
            )
    return Predicted.concatenate(pieces) if pieces else None


def _score_alone(search: Search, k: int) -> CandidateScore:
    alone = [(one, search.choose([k], [one])) for one in search.rounds if k in one.trials]
    trials = [one.trials[k] for one, _ in alone]
    valid, test = (_predicted(search, alone, part) for part in ("valid", "test"))
    return CandidateScore(
        name=search.candidates[k].name,
        view=search.candidates[k].view,
        ran=bool(trials),
        valid=valid.score(search.problem.metric) if valid else None,
        test=test.scores(search.problem.metric) if test else None,
        weight=search.blend.shares(search.rounds[0].valid).get(k, 0.0),
        epochs=trials[0].epochs if trials else 0,
        seconds=sum((trial.budget.spent for trial in trials), 0.0),
        cut_short=any(trial.budget.is_spent for trial in trials),
    )


def _if_labels_arrive(search: Search, one: Round, blend: Blend) -> Scores | None:
    """The test scores if each row sees the labels of the test rows before it."""
    rows, test = search.problem.rows, one.split.test.numpy()
    if rows.times is None or search.summaries is None:
        return None
    inputs = search.summaries.inputs(rows, [Fold(test, rows.known)])
    outputs = {
        k: one.trials[k].member.outputs(inputs, test, search.batching) for k in blend.weights
    }
    predicted = _predicted(search, [(replace(one, test=outputs), blend)], "test")
    return predicted.scores(search.problem.metric) if predicted else None


def _without_each_group(search: Search) -> dict[str, Any]:
    """The test scores of the best floor, refitted with all kinds of group and without each."""
    problem, graph, shares = search.problem, search.problem.rows.graph, search.blend.weights
    floors = [k for k in search.rivals if isinstance(search.candidates[k], Floor)]
    floors = [k for k in floors if search.candidates[k].view != "own"]
    if not (floors and problem.schema.groups):
        return {}
    k, scores = max(floors, key=lambda k: shares.get(k, 0)), []
    for code in range(-1, len(graph.type_names or ())):
        kept = graph.with_incidences(graph.spread(torch.as_tensor(graph.hyperedge_type != code)))
        rounds = []
        for one in search.rounds:
            inputs = search.inputs(replace(problem.rows, graph=kept), one.split)
            train = one.split.train[:: len(one.split.train) // MOST_REFITTED + 1]
            member = search.candidates[k].refit(
                inputs, one.split._replace(train=train), [one.trials[k]], lambda _: None
            )
            valid, test = (
                {k: member.outputs(inputs, part.numpy(), search.batching)} for part in one.split[1:]
            )
            rounds.append(replace(one, valid=valid, test=test))
        predicted = _predicted(search, [(one, search.choose([k], [one])) for one in rounds], "test")
        scores.append(predicted and predicted.score(problem.metric))
    without = dict(zip(graph.type_names or (), scores[1:], strict=True))
    return {"refitted": (search.candidates[k].name, scores[0]), "without": without}


def _remarks(search: Search) -> Iterator[str]:
    problem, thresholds = search.problem, search.blend.thresholds
    if thresholds and (positive := problem.decoder.positive) is not None:
        name = problem.decoder.target.names[positive]
        yield f"{name!r} is predicted from a probability of {thresholds[positive]:.2f} up."
    unused = "" if problem.holdout.given is None else " but those of the split's test rows"
    yield f"After scoring, the saved model learnt from every label{unused}."


def _warn_if_never_predicted(evaluation: Evaluation) -> None:
    counts = np.array(evaluation.confusion, ndmin=2)
    if len(missed := np.flatnonzero((counts.sum(0) == 0) & (counts.sum(1) >= 3))):
        names = first_few([evaluation.names[k] for k in missed])
        warn(
            f"The model never predicted {names} on the scored rows. Rank by the probabilities, or "
            'favour rare classes with `metric="macro-f1"`.'
        )
