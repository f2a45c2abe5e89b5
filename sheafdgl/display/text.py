"""Plain text that is safe to print in a terminal."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """The text with its control characters escaped, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def one_line(text: object) -> str:
    """`printable`, with a space for each tab and line break."""
    return re.sub(r"[\t\n]", " ", printable(text))


def text_table(rows: Iterable[Sequence[object]], labels: int | None = None) -> str:
    """Align the rows in columns, with one line for each row. A header is the first row.

    The first `labels` columns are aligned left and the others right. By default all are left.
    """
    cells = [[one_line(cell) for cell in row] for row in rows]
    if not cells:
        return ""
    sides = ["left" if labels is None or n < labels else "right" for n in range(len(cells[0]))]
    return tabulate(cells, tablefmt="plain", disable_numparse=True, colalign=sides)


def count(number: int, noun: str) -> str:
    """A number with its noun, like "1 run" or "1,000 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(items: Sequence[object], quote: bool = True) -> str:
    """The first five items, and how many more there are."""
    listed = ", ".join(quoted(item) if quote else str(item) for item in items[:5])
    return listed + (f" and {len(items) - 5:,} more" if len(items) > 5 else "")


def quoted(value: object) -> str:
    """A user's value in quotes, cut to 60 characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


def device_note(kind: str) -> str:
    """Say which kind of device "auto" found."""
    return "Running on " + ("the CPU: no GPU was found." if kind == "cpu" else "a GPU.")
