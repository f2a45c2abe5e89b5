"""Reports as one HTML page, which loads nothing else and has no script."""

from pathlib import Path

from jinja2 import Template

from sheafdgl.reports.comparison import Comparison
from sheafdgl.reports.tables import tables


def page(report: Comparison) -> str:
    from sheafdgl.display.charts import svg_uri  # only a report with figures waits for matplotlib
    from sheafdgl.reports.charts import charts

    source = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    return Template(source, autoescape=True, trim_blocks=True, keep_trailing_newline=True).render(
        results=[cell.result for cell in report.cells],
        tables=tables(report),
        figures=[(chart, svg_uri(chart)) for chart in charts(report)],
    )
