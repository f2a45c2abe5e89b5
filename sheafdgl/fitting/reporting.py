"""A finished search as a report."""

from collections.abc import Callable, Iterator

import numpy as np

from sheafdgl.errors import warn
from sheafdgl.fitting.search import Round, Search
from sheafdgl.fitting.settings import BASELINE
from sheafdgl.io.wording import first_few
from sheafdgl.saved.predictor import Blend
from sheafdgl.saved.report import Report, Tried
from sheafdgl.saved.scores import Evaluation, Scored
from sheafdgl.saved.summaries import plain_inputs

Blends = list[tuple[Round, Blend]]


def report_of(search: Search) -> Report:
    """Each split's test rows are scored by a blend that its own validation rows chose."""
    problem, first = search.problem, search.rounds[0]
    tried = [_tried(search, k) for k in range(len(search.candidates))]
    names = list(dict.fromkeys(search.candidates[k].name for k in search.blend.weights))
    networks = [k for k in search.rivals if first.learnt[k].epochs]
    networks.sort(key=lambda k: (search.candidates[k].view != "plain", not tried[k].weight))
    report = Report(
        name=names[0] if len(names) == 1 else f"an average of {', '.join(names)}",
        train_nodes=len(first.parts.train),
        valid_nodes=len(first.parts.valid),
        test_nodes=len(first.parts.test),
        best_epoch=first.learnt[networks[0]].epochs if networks else 0,
        mlp=next((c.test for c in tried if (c.name, c.view) == (BASELINE, "own")), None),
        mlp_sees_structure=not problem.rows.data.own.shape[1],
        task=problem.task,
        level=problem.columns.level,
        metric=problem.metric,
        problem=str(problem),
        scheme=problem.holdout.scheme,
        splits=len(search.rounds),
        candidates=tuple(tried),
        remarks=tuple(_remarks(search)),
    )
    blends = [(round_, search.choose(search.rivals, [round_])) for round_ in search.rounds]
    if not (scored := _scored(search, blends, "test")):
        return report
    evaluation = scored.evaluation(problem.rows.targets[first.parts.train], problem.metric)
    _warn_if_never_predicted(evaluation)
    scores = {
        "model": evaluation.model,
        "majority": evaluation.majority,
        "standard_error": evaluation.standard_errors[problem.metric],
        "shares": evaluation.shares,
        "floor": evaluation.floor,
        "without": dict(_without_each_group(search, blends)),
        "evaluation": evaluation,
    }
    return report.model_copy(update=scores)


def _scored(
    search: Search,
    blends: Blends,
    part: str,
    outputs_of: Callable[[Round, Blend], dict[int, np.ndarray]] | None = None,
) -> Scored | None:
    """The "valid" or "test" rows of all the splits, if there are any."""
    problem, pieces = search.problem, []
    for round_, blend in blends:
        if len(rows := getattr(round_.parts, part)):
            each = outputs_of(round_, blend) if outputs_of else getattr(round_, part)
            outputs, labels = blend.combine(each), problem.labels[rows]
            pieces.append(Scored.of(problem.decoder, labels, outputs, blend.thresholds))
    return Scored.pooled(pieces) if pieces else None


def _tried(search: Search, k: int) -> Tried:
    learnt = [round_.learnt[k] for round_ in search.rounds if k in round_.learnt]
    alone = [(r, search.choose([k], [r])) for r in search.rounds if k in r.learnt]
    valid, test = (_scored(search, alone, part) for part in ("valid", "test"))
    return Tried(
        name=search.candidates[k].name,
        view=search.candidates[k].view,
        ran=bool(learnt),
        valid=valid.metric(search.problem.metric) if valid else None,
        test=test.figures() if test else None,
        weight=search.shares.get(k, 0.0),
        seconds=sum((one.seconds for one in learnt), 0.0),
        cut_short=any(one.cut_short for one in learnt),
    )


def _without_each_group(search: Search, blends: Blends) -> Iterator[tuple[str, float | None]]:
    """The test score with each group column emptied in turn, and no learning again."""
    problem, whole = search.problem, search.problem.rows.data.graph

    def outputs_of(round_: Round, blend: Blend) -> dict[int, np.ndarray]:
        members, test = {k: round_.learnt[k].member for k in blend.weights}, round_.parts.test
        rows = problem.rows.with_graph(graph)
        if search.summaries:
            sights = [s for s in problem.holdout.sights(round_.parts) if s.rows[0] in test]
            everyone = any(member.network for member in members.values())
            inputs = search.summaries.inputs(rows, sights, everyone)
        else:
            inputs = plain_inputs(rows.data)
        return {k: m.outputs(inputs, test, search.batching) for k, m in members.items()}

    if problem.columns.flat and whole.hyperedge_type is not None:
        for code, name in enumerate(whole.type_names or ()):
            graph = whole.with_incidences(whole.spread(whole.hyperedge_type != code))
            scored = _scored(search, blends, "test", outputs_of)
            yield name, scored.metric(problem.metric) if scored else None


def _remarks(search: Search) -> Iterator[str]:
    problem = search.problem
    yield from problem.decoder.remarks(search.blend.thresholds)
    unused = "" if problem.holdout.given is None else " but those of the split's test rows"
    yield f"After scoring, the saved model learnt from every label{unused}."


def _warn_if_never_predicted(evaluation: Evaluation) -> None:
    counts = np.array(evaluation.confusion, ndmin=2)
    if len(missed := np.flatnonzero((counts.sum(0) == 0) & (counts.sum(1) >= 3))):
        names = first_few([evaluation.names[k] for k in missed])
        warn(
            f"The model never predicted {names} on the scored rows. Rank by the probabilities, or "
            "favour rare classes with --metric macro-f1."
        )
