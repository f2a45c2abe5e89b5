"""A finished search as a report."""

import numpy as np

from sheafdgl.errors import warn
from sheafdgl.fitting.search import Round, Search
from sheafdgl.io.wording import first_few
from sheafdgl.saved.predictor import Blend, Predictor
from sheafdgl.saved.report import Report, Tried
from sheafdgl.saved.scores import Evaluation, Scored


def report_of(search: Search, model: Predictor) -> Report:
    """Each split's test rows are scored by a blend that its own validation rows chose."""
    problem, rounds, first = search.problem, search.rounds, search.rounds[0]
    tried = [_tried(search, k) for k in range(len(search.candidates))]
    names = list(dict.fromkeys(model.members[k].name for k in model.blend.weights))
    networks = [
        k
        for k, learnt in first.learnt.items()
        if learnt.member.network and search.candidates[k].competes
    ]
    report = Report(
        name=names[0] if len(names) == 1 else f"an average of {', '.join(names)}",
        train_nodes=len(first.parts.train),
        valid_nodes=len(first.parts.valid),
        test_nodes=len(first.parts.test),
        best_epoch=first.learnt[networks[0]].epochs if networks else 0,
        model=None,
        mlp=next((c.test for c in tried if (c.name, c.view) == ("mlp", "own")), None),
        majority=None,
        mlp_sees_structure=not problem.rows.data.own.shape[1],
        task=problem.task,
        metric=problem.metric,
        problem=str(problem),
        scheme=problem.holdout.scheme,
        splits=len(rounds),
        candidates=tuple(tried),
        remarks=tuple(_remarks(search, model)),
    )
    if not len(first.parts.test):
        return report
    scored = Scored.pooled([_scored(search, r, r.blend, "test") for r in rounds])
    evaluation = scored.evaluation(problem.rows.targets[first.parts.train].mean(0))
    _warn_if_never_predicted(evaluation)

    def without(name: str) -> float | None:
        targets = problem.rows.targets
        parts = [
            Scored.of(problem.target, targets[r.parts.test], r.without[name], r.blend.thresholds)
            for r in rounds
        ]
        return Scored.pooled(parts).metric(problem.metric)

    return report.model_copy(
        update={
            "model": evaluation.model,
            "majority": evaluation.majority,
            "standard_error": scored.standard_error(problem.metric),
            "without": {name: without(name) for name in first.without},
            "evaluation": evaluation,
        }
    )


def _scored(search: Search, round_: Round, blend: Blend, part: str) -> Scored:
    outputs = blend.combine(getattr(round_, part)[k] for k in blend.weights)
    targets = search.problem.rows.targets[getattr(round_.parts, part)]
    return Scored.of(search.problem.target, targets, outputs, blend.thresholds)


def _tried(search: Search, k: int) -> Tried:
    candidate, rounds = search.candidates[k], [r for r in search.rounds if k in r.learnt]
    alone = [search.choose([k], [r]) for r in rounds]
    valid, test = (
        Scored.pooled(
            [_scored(search, r, blend, part) for r, blend in zip(rounds, alone, strict=True)]
        )
        if rounds and len(getattr(rounds[0].parts, part))
        else None
        for part in ("valid", "test")
    )
    return Tried(
        name=candidate.name,
        view=candidate.view,
        ran=bool(rounds),
        valid=valid and valid.metric(search.problem.metric),
        test=test and test.figures(),
        weight=search.blend.weights.get(k, 0) / (sum(search.blend.weights.values()) or 1),
        seconds=float(np.sum([r.learnt[k].seconds for r in rounds])),
        cut_short=any(r.learnt[k].cut_short for r in rounds),
    )


def _remarks(search: Search, model: Predictor) -> list[str]:
    remarks, names, thresholds = [], model.target.names, model.blend.thresholds
    if thresholds and len(names) == 2 and model.target.objective == "classification":
        rare = int(search.problem.rows.targets[search.problem.holdout.usable].mean(0).argmin())
        cut = f"{thresholds[rare]:.2f}"
        remarks.append(f"{names[rare]!r} is predicted from a probability of {cut} up.")
    if search.problem.holdout.given is not None:
        return [
            *remarks,
            "The saved model learnt from every label but those of the split's test rows.",
        ]
    return [*remarks, "The saved model learnt from every label."]


def _warn_if_never_predicted(evaluation: Evaluation) -> None:
    counts = np.array(evaluation.confusion, ndmin=2)
    if len(missed := np.flatnonzero((counts.sum(0) == 0) & (counts.sum(1) >= 3))):
        names = first_few([evaluation.names[k] for k in missed])
        warn(
            f"The model never predicted {names} on the scored rows. Rank by the probabilities, or "
            "favour rare classes with --metric macro-f1."
        )
