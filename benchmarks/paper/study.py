"""The questions that the page asks of the scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from benchmarks.paper.gaps import Gap, paired, to_published
from benchmarks.paper.names import ALPHAS, DATASETS, TUNED, UNTUNED, at_alpha, cell
from benchmarks.paper.scores import Score, Scores
from sheafdgl.registry.experiment import Published
from sheafdgl.registry.registry import bundled


def published(name: str) -> Published | None:
    return bundled().one(name).published


@dataclass(frozen=True)
class Study:
    scores: Scores

    def gap(self, name: str, other: str) -> Gap:
        return paired(self.scores[name], self.scores[other])

    def against_paper(self, name: str, listed_as: str | None = None) -> Gap:
        return to_published(self.scores[name], published(listed_as or name))

    def by_paper(self, name: str, listed_as: str | None = None) -> dict[str, Gap]:
        """Here and below, {} in a name stands for the dataset."""
        return {
            title: self.against_paper(name.format(d), (listed_as or name).format(d))
            for d, title in DATASETS.items()
        }

    def below_paper(self, name: str) -> list[str]:
        return [title for title, gap in self.by_paper(name).items() if gap.mean < 0]

    def by_dataset(self, name: str, other: str) -> dict[str, Gap]:
        return {title: self.gap(name.format(d), other.format(d)) for d, title in DATASETS.items()}

    def by_alpha(self, model: str, other: str, entry: str = "table-3") -> dict[str, Gap]:
        return {
            str(a): self.gap(at_alpha(model, a, entry), at_alpha(other, a, entry)) for a in ALPHAS
        }

    def along(self, entry: str, model: str, axis: str) -> dict[int, Score]:
        """A model's scores at each value of a grid's axis, on the most heterophilic data."""
        stem = cell(entry, f"synthetic-7/{model}", f"{axis}=")
        names = [e.name for e in bundled().select([f"paper/{entry}"]) if e.name.startswith(stem)]
        return {int(name.removeprefix(stem)): self.scores[name] for name in names}

    def depth_loss(self, entry: str, model: str) -> float:
        """From the depth with the highest test accuracy, which is the strictest, to the deepest."""
        means = {depth: score.mean for depth, score in self.along(entry, model, "layers").items()}
        return max(means.values()) - means[max(means)]

    def energy(self, model: str, layers: int) -> str:
        return f"{fmean(self.along('figure-2/depth', model, 'layers')[layers].energy):.2g}"

    def runs(self, dataset: str, models: list[str]) -> str:
        counts = {self.scores[f"{dataset}/{model}"].runs for model in models}
        return " or ".join(map(str, sorted(counts)))

    def best(self, dataset: str) -> str:
        """The model with the best validation accuracy, of those that have all ten runs."""
        scores = {model: self.scores[f"{dataset}/{model}"] for model in TUNED + UNTUNED}
        whole = [model for model, score in scores.items() if score.runs == 10]
        return max(whole, key=lambda model: scores[model].valid_mean)

    def won_by(self, model: str) -> list[str]:
        return [title for dataset, title in DATASETS.items() if self.best(dataset) == model]

    def best_published(self, dataset: str) -> str:
        figures = {model: published(f"{dataset}/{model}") for model in TUNED + UNTUNED}
        return max(filter(figures.get, figures), key=lambda model: figures[model].mean)


def listing(words: Iterable[str]) -> str:
    *rest, last = list(words) or ["none"]
    return f"{', '.join(rest)} and {last}" if rest else last


def verdicts(gaps: dict[str, Gap], where: str = "on") -> str:
    """Such as "ahead on Cora; level on Senate and House"."""
    groups = {
        verdict: [name for name, gap in gaps.items() if gap.verdict == verdict]
        for verdict in ("ahead", "level", "behind")
    }
    return "; ".join(
        f"{verdict} everywhere"
        if len(names) == len(gaps)
        else f"{verdict} {where} {listing(names)}"
        for verdict, names in groups.items()
        if names
    )
