"""How well a fitted model, and each candidate for it, did on labels that it had not seen."""

from importlib.resources import files
from typing import Literal

from pydantic import Field

from sheafdgl.display.text import count, printable, text_table
from sheafdgl.settings import Strict
from sheafdgl.tabular.evaluation import Evaluation, Grid, Scores
from sheafdgl.tabular.features import View

_INPUTS = {"own": "own columns", "plain": "+ groups", "all": "+ groups, labels"}
_SCHEMES = {"random": "held-out", "time": "latest", "column": "test"}
_AXES = {
    "precision-recall": ("Recall", "Precision"),
    "roc": ("False positive rate", "True positive rate"),
    "calibration": ("Predicted", "Observed"),
}


class CandidateScore(Strict):
    """One candidate, calibrated alone."""

    name: str
    view: View
    ran: bool = True  # whether there was time and memory for it
    valid: float | None = None  # the metric on the validation rows
    test: Scores | None = None
    weight: float = 0.0  # its share of the saved model
    epochs: int = 0  # of a network, up to the one that validated best
    seconds: float = 0.0  # of the budget
    cut_short: bool = False  # by the budget

    def __str__(self) -> str:
        return f"{self.name} on the own columns" if self.view == "own" else self.name


class Report(Evaluation):
    """The evaluation on the test rows, which neither trained nor chose a scored model."""

    name: str  # the saved model's
    task: str
    level: str
    train_nodes: int  # in each split
    valid_nodes: int
    test_nodes: int
    problem: str = ""  # what was read
    scheme: Literal["random", "time", "column"] = "random"
    splits: int = 1
    candidates: tuple[CandidateScore, ...] = ()
    if_labels_arrive: Scores | None = None  # with times: if each row sees the earlier test labels
    refitted: tuple[str, float | None] | None = None  # a floor, and its metric with all the groups
    without: dict[str, float | None] = Field(default_factory=dict)  # the same, less each kind
    remarks: tuple[str, ...] = ()

    def __str__(self) -> str:
        grids = (self.candidate_grid(), 2), (self.confusion_grid(), 1), (self.group_grid(), 1)
        tables = [text_table(grid, labels) for grid, labels in grids if grid]
        return "\n\n".join([*tables, printable("\n".join(self.notes()))])

    def candidate_grid(self) -> Grid:
        if not self.rows:
            return []
        rows = [("saved model", self.model)]
        extras = [("inputs", "validation", "weight"), ("", "", "")]
        if self.if_labels_arrive:
            rows = [("saved model, on a later batch", self.model)]
            rows.append(("saved model, if labels keep arriving", self.if_labels_arrive))
            extras.append(extras[1])
        for one in self.candidates:
            if one.test:
                rows.append((one.name, one.test))
                extras.append(
                    (_INPUTS[one.view], self.measure.text(one.valid), f"{one.weight:.0%}")
                )
        grid = self.score_grid([*rows, (self.floor, self.majority)])
        return [
            [name, inputs, *scores, *rest]
            for (name, *scores), (inputs, *rest) in zip(grid, [*extras, extras[1]], strict=True)
        ]

    def group_grid(self) -> Grid:
        model, whole = self.refitted or ("the model", self.model[self.metric])
        if whole is None or not self.without:
            return []
        rows = [
            [name, self.measure.text(score), self.measure.text(score - whole)]
            for name, score in self.without.items()
            if score is not None
        ]
        return [
            [
                f"{model} refitted without" if self.refitted else "with this emptied",
                self.measure.heading,
                "change",
            ],
            *rows,
        ]

    def notes(self) -> list[str]:
        if not self.rows:
            return ["No label could be spared for testing, so there is no score.", *self.remarks]
        tested = count(self.test_nodes, f"{_SCHEMES[self.scheme]} {self.level}")
        if self.splits > 1:
            tested += f", in each of {self.splits} splits"
        valid = f"{self.valid_nodes:,} validated" if self.valid_nodes else "none could validate"
        notes = [f"Scored on {tested}. {self.train_nodes:,} others trained, and {valid}."]
        notes += self.error_notes()
        if self.rows < 100:
            notes.append(f"So few {self.level}s were scored that small gaps mean little.")
        if cut := [str(c) for c in self.candidates if c.cut_short]:
            notes.append(f"The budget cut short {', '.join(cut)}.")
        if left := [str(c) for c in self.candidates if not c.ran]:
            notes.append(f"There was no time or memory for {', '.join(left)}.")
        return [*notes, *self.remarks]

    def to_html(self, label: str) -> str:
        """One page, which loads nothing else and has no script. `label` is what is predicted."""
        import jinja2

        from sheafdgl.display.charts import Chart, Curve, svg_uri

        curves = [
            Curve(*_AXES[name], points, name != "precision-recall", name == "calibration")
            for name, points in self.curves.items()
        ]
        chart = svg_uri(Chart("curves", "", "", curves)) if curves else None
        template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
        page = jinja2.Template(template, autoescape=True, trim_blocks=True)
        return page.render(report=self, label=label, chart=chart)
