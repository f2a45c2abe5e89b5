"""How well a fitted model, and each candidate for it, did on labels that it had not seen."""

from typing import Literal

from pydantic import Field

from sheafdgl.io.wording import count, first_few
from sheafdgl.saved.scores import (
    METRICS_OF,
    TITLES,
    Evaluation,
    Figures,
    Grid,
    aligned,
    floor_name,
    shown,
)
from sheafdgl.saved.summaries import View
from sheafdgl.settings import Strict

INPUTS = {"own": "own columns", "plain": "+ groups", "all": "+ groups, labels"}
_SCHEMES = {"random": "held-out", "time": "latest", "column": "test"}


class Tried(Strict):
    """One candidate, calibrated alone."""

    name: str
    view: View
    ran: bool  # there was time and memory for it
    valid: float | None = None  # the metric on the validation rows
    test: Figures | None = None
    weight: float = 0.0  # its share of the saved model
    seconds: float = 0.0
    cut_short: bool = False  # by the budget


class Report(Strict):
    """The figures are of the test nodes, which neither trained a model nor helped to choose one."""

    name: str  # the saved model's
    train_nodes: int  # in each split
    valid_nodes: int
    test_nodes: int
    best_epoch: int  # of `TrainedModel.network`, or 0 if there is none
    model: Figures | None  # None if there are no test nodes
    mlp: Figures | None  # on the own columns alone, if that was tried
    majority: Figures | None
    mlp_sees_structure: bool  # the nodes have no features, so it got those made from the structure
    task: str = "node-classification"
    metric: str = "accuracy"
    problem: str = ""  # what was read
    scheme: Literal["random", "time", "column"] = "random"
    splits: int = 1
    standard_error: float | None = None  # of the metric
    candidates: tuple[Tried, ...] = ()
    without: dict[str, float | None] = Field(default_factory=dict)  # the metric, by emptied column
    evaluation: Evaluation | None = None
    remarks: tuple[str, ...] = ()

    def __str__(self) -> str:
        confusion = self.evaluation.confusion_grid() if self.evaluation else []
        grids = aligned(self.score_grid(), 2), aligned(confusion), aligned(self.group_grid())
        return "\n\n".join(filter(None, [*grids, "\n".join(self.notes())]))

    def score_grid(self) -> Grid:
        if self.model is None or self.majority is None:
            return []
        objective = self.task.partition("-")[2]
        metrics = sorted(
            METRICS_OF.get(objective, ("auroc", "average-precision")), key=self.metric.__ne__
        )
        metrics = [metric for metric in metrics if self.model[metric] is not None]
        tried = [candidate for candidate in self.candidates if candidate.test]
        rows = [
            [
                c.name,
                INPUTS[c.view],
                *c.test.cells(metrics),
                shown(self.metric, c.valid),
                f"{c.weight:.0%}" * (c.weight > 0),
            ]
            for c in tried
            if c.test
        ]
        unchosen = [] if tried or not self.mlp else [("mlp", self.mlp)]
        first, *last = (
            [name, "", *figures.cells(metrics), "", ""]
            for name, figures in [
                ("saved model" if tried else self.name, self.model),
                *unchosen,
                (floor_name(objective), self.majority),
            ]
        )
        grid = [
            ["", "Inputs", *(TITLES[m] for m in metrics), "Validation", "Weight"],
            first,
            *rows,
            *last,
        ]
        return grid if tried else [[row[0], "", *row[2:-2]] for row in grid]

    def group_grid(self) -> Grid:
        if self.model is None or (whole := self.model[self.metric]) is None or not self.without:
            return []
        rows = [
            [name, shown(self.metric, score), shown(self.metric, score - whole)]
            for name, score in self.without.items()
            if score is not None
        ]
        return [["With this emptied", TITLES[self.metric], "Change"], *rows]

    def notes(self) -> list[str]:
        if self.model is None:
            return ["No label could be spared for testing, so there is no score.", *self.remarks]
        thing, scored = self.task.partition("-")[0], self.test_nodes * self.splits
        chose = (
            f"{self.valid_nodes:,} others"
            if self.valid_nodes
            else "with too few to validate on, they also"
        )
        times = f", in each of {self.splits} splits" if self.splits > 1 else ""
        notes = [
            f"Scored on {count(self.test_nodes, f'{_SCHEMES[self.scheme]} {thing}')}{times}. "
            f"{self.train_nodes:,} trained, and {chose} validated."
        ]
        if (error := self.standard_error) is not None:
            notes.append(f"The standard error of {self.metric} is {shown(self.metric, error)}.")
        if self.evaluation and self.evaluation.calibration_error is not None:
            notes[-1] += f" Expected calibration error: {self.evaluation.calibration_error:.3f}."
        if scored < 100:
            notes.append(f"So few {thing}s were scored that small gaps mean little.")
        if self.mlp and self.mlp_sees_structure:
            notes.append("With no feature columns, mlp too learns from the structure.")
        for outcome, names in (
            ("cut short", [c.name for c in self.candidates if c.cut_short]),
            ("left out", [c.name for c in self.candidates if not c.ran]),
        ):
            if names:
                notes.append(
                    f"The budget {outcome} {first_few(list(dict.fromkeys(names)), quote=False)}."
                )
        return [*notes, *self.remarks]
