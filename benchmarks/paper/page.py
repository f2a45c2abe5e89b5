"""The scores, set in the templates."""

import re
from pathlib import Path

import jinja2

from benchmarks.paper import names
from benchmarks.paper.scores import ROOT, Scores
from benchmarks.paper.study import Study, published, verdicts

_HEADLINE = re.compile(r"(?<=<!-- accuracy -->\n).*(?=<!-- /accuracy -->)", re.DOTALL)


def texts(scores: Scores) -> dict[Path, str]:
    """Each file that holds figures, with its new text."""
    readme = ROOT / "README.md"
    headline = _render("headline.md.jinja", scores)
    return {
        ROOT / "docs" / "accuracy.md": _render("accuracy.md.jinja", scores),
        readme: _HEADLINE.sub(lambda _: headline, readme.read_text(encoding="utf-8")),
    }


def _render(template: str, scores: Scores) -> str:
    def paper(name: str) -> str:
        figure = published(name)
        return f"{100 * figure.mean:.1f}" if figure else "–"

    def mean(name: str) -> str:
        return f"{scores[name].mean:.1f}" if name in scores else "–"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        line_statement_prefix="%",
    )
    environment.filters["mean"] = mean
    return environment.get_template(template).render(
        vars(names),
        study=Study(scores),
        paper=paper,
        verdicts=verdicts,
    )
