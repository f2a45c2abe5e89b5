"""Reports as one HTML page, which loads nothing else and has no script."""

from base64 import b64encode
from html import escape

from sheafdgl.reports.charts import Chart, charts
from sheafdgl.reports.comparison import Comparison, Text, TextTable
from sheafdgl.reports.figures import draw

_STYLE = """
body { max-width: 60rem; margin: 3rem auto; padding: 0 1.25rem; color: #1a1a1a; background: #fff;
       font: 16px/1.5 system-ui, sans-serif }
h1 { font-size: 1.7rem; margin-bottom: .25rem }
h2 { font-size: 1.1rem; margin: 2.5rem 0 .6rem }
p, figcaption, small { color: #595959 }
p, figcaption { font-size: .875rem; max-width: 46rem; margin: .6rem 0 }
small { display: block; font-size: .75rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-size: .925rem;
        font-variant-numeric: tabular-nums }
thead { border-bottom: 1px solid }
th, td { padding: .3rem .8rem; text-align: right; vertical-align: baseline }
td { white-space: nowrap }
.name { text-align: left; white-space: normal }
tbody tr:nth-child(even) { background: #f6f6f6 }
figure { margin: 0 }
img { max-width: 100% }
section { break-inside: avoid }
"""


def page(report: Comparison) -> str:
    sections = [*map(_table, report.tables), *map(_figure, charts(report))]
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,">\n<title>Results</title>\n<style>{_STYLE}</style>\n'
        f"</head>\n<body>\n<h1>Results</h1>\n<p>{escape(_provenance(report))}</p>\n"
        + "".join(f"<section>\n{section}\n</section>\n" for section in sections)
        + "</body>\n</html>\n"
    )


def _provenance(report: Comparison) -> str:
    results = [cell.result for cell in report.cells]
    versions = [
        f"{name} {' and '.join(sorted({str(r.environment.get(name)) for r in results}))}"
        for name in ("sheafdgl", "torch")
    ]
    runs = sum(len(result.finished) for result in results)
    return (
        f"Experiments: {len(results):,}. Finished runs: {runs:,}. Made with {', '.join(versions)}."
    )


def _table(table: TextTable) -> str:
    def row(tag: str, cells: list[str]) -> str:
        tags = [f'{tag} class="name"' if n < table.labels else tag for n in range(len(cells))]
        inner = "".join(f"<{t}>{cell}</{tag}>" for t, cell in zip(tags, cells, strict=True))
        return f"<tr>{inner}</tr>\n"

    head = row("th", list(map(escape, table.header)))
    body = "".join(row("td", list(map(_cell, cells))) for cells in table.rows)
    return (
        f'<h2>{escape(table.title)}</h2>\n<div class="wide"><table>\n<thead>{head}</thead>\n'
        f"<tbody>\n{body}</tbody>\n</table></div>\n<p>{escape(table.caption)}</p>"
    )


def _cell(cell: Text) -> str:
    text = f"<strong>{escape(cell.text)}</strong>" if cell.bold else escape(cell.text)
    return text + (f"<small>{escape(cell.aside)}</small>" if cell.aside else "")


def _figure(chart: Chart) -> str:
    image = b64encode(draw(chart, "svg")).decode()
    return (
        f'<h2>{escape(chart.title)}</h2>\n<figure>\n<img alt="{escape(chart.title)}" '
        f'src="data:image/svg+xml;base64,{image}">\n'
        f"<figcaption>{escape(chart.caption)}</figcaption>\n</figure>"
    )
