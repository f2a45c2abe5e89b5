"""Reports as a LaTeX document, whose tables can be copied into a paper."""

import unicodedata
from dataclasses import replace

from sheafdgl.reports.tables import Report, Table, Text

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx} % all that the tables need
\begin{document}
"""

# A table shrinks only if it is wider than the text.
_TABLE = r"""
\begin{table}[htbp]
\centering
\caption{%s}
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}
\end{table}
"""

_MOST_LINES = 44  # with a caption, these fill a page

_SYMBOLS = {char: "\\" + char for char in "#%&_{}"} | {
    "$": r"$\$$",  # in text, it would need a font that small installations lack
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ or a rule, [ and * would be read as options
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "–": "--",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_SYMBOLS |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex(report: Report) -> str:
    return _PREAMBLE + "".join(map(_pages, report.tables)) + "\n\\end{document}\n"


def _pages(table: Table) -> str:
    """A float cannot break, so the end of a long table would fall off the page."""
    step = _MOST_LINES // (2 if any(cell.aside for row in table.rows for cell in row) else 1)
    parts = (
        replace(table, title=table.title + ", continued" * (n > 0), rows=table.rows[n : n + step])
        for n in range(0, len(table.rows), step)
    )
    return "\\clearpage\n".join(map(_table, parts))


def _table(table: Table) -> str:
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = []
    for row in table.rows:
        lines.append(_line(list(map(_cell, row))))
        if any(cell.aside for cell in row):
            lines.append(_line([c.aside and rf"{{\scriptsize {escape(c.aside)}}}" for c in row]))
    caption = escape(f"{table.title}. {table.caption}")
    return _TABLE % (caption, columns, _line(list(map(escape, table.header))), "\n".join(lines))


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Text) -> str:
    return rf"\textbf{{\boldmath {escape(cell.text)}}}" if cell.bold else escape(cell.text)


def escape(text: str) -> str:
    """Plain ASCII that any LaTeX sets as `text`. What it has no glyph for shows as a code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _character(char: str) -> str:
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    if " " <= char <= "~":
        return char
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"U+{ord(char):04X}"
