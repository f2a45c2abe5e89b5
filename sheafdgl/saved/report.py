"""How well a fitted model, and each candidate for it, did on labels that it had not seen."""

from typing import Literal

from pydantic import Field

from sheafdgl.io.wording import count
from sheafdgl.saved.scores import Evaluation, Figures, Grid, ScoreSheet, aligned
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

    def __str__(self) -> str:
        return f"{self.name} on the own columns" if self.view == "own" else self.name


class Report(ScoreSheet):
    """The figures are of the test nodes, which neither trained nor chose a scored model."""

    name: str  # the saved model's
    train_nodes: int  # in each split
    valid_nodes: int
    test_nodes: int
    best_epoch: int  # of `TrainedModel.network`, or 0 if there is none
    model: Figures | None = None  # None if there are no test nodes
    mlp: Figures | None = None  # on the own columns alone, if that was tried
    majority: Figures | None = None
    mlp_sees_structure: bool = False  # with no own columns, it got those made from the structure
    task: str = "node-classification"
    level: str = "node"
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
        metrics = sorted(self.model.defined(), key=lambda name: name != self.metric)

        def row(name: str, figures: Figures, inputs: str = "", *more: str) -> list[str]:
            return [name, inputs, *self.cells(figures, metrics), *(more or ("", ""))]

        header = ["", "Inputs", *map(self.title, metrics), "Validation", "Weight"]
        rows = [
            row(c.name, c.test, INPUTS[c.view], self.shown(self.metric, c.valid), f"{c.weight:.0%}")
            for c in self.candidates
            if c.test
        ]
        floor = row(self.floor, self.majority)
        if rows:
            return [header, row("saved model", self.model), *rows, floor]
        rows = [row(self.name, self.model), *([row("mlp", self.mlp)] if self.mlp else []), floor]
        return [[name, "", *rest[:-2]] for name, _, *rest in [header, *rows]]

    def group_grid(self) -> Grid:
        if self.model is None or (whole := self.model[self.metric]) is None or not self.without:
            return []
        rows = [
            [name, self.shown(self.metric, score), self.shown(self.metric, score - whole)]
            for name, score in self.without.items()
            if score is not None
        ]
        return [["With this emptied", self.title(self.metric), "Change"], *rows]

    def notes(self) -> list[str]:
        if self.model is None:
            return ["No label could be spared for testing, so there is no score.", *self.remarks]
        thing, scored = self.level, self.test_nodes * self.splits
        tested = count(self.test_nodes, f"{_SCHEMES[self.scheme]} {thing}")
        tested += f", in each of {self.splits} splits" if self.splits > 1 else ""
        valid = f"{self.valid_nodes:,} validated" if self.valid_nodes else "none could validate"
        notes = [f"Scored on {tested}. {self.train_nodes:,} others trained, and {valid}."]
        if (error := self.standard_error) is not None:
            notes.append(
                f"The standard error of {self.metric} is {self.shown(self.metric, error)}."
            )
        if self.evaluation and self.evaluation.calibration_error is not None:
            notes[-1] += f" Expected calibration error: {self.evaluation.calibration_error:.3f}."
        if scored < 100:
            notes.append(f"So few {thing}s were scored that small gaps mean little.")
        if self.mlp and self.mlp_sees_structure:
            notes.append("With no feature columns, mlp too learns from the structure.")
        if cut := [str(c) for c in self.candidates if c.cut_short]:
            notes.append(f"The budget cut short {', '.join(cut)}.")
        if left := [str(c) for c in self.candidates if not c.ran]:
            notes.append(f"There was no time or memory for {', '.join(left)}.")
        return [*notes, *self.remarks]
