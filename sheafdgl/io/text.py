"""A file's bytes and text, in whichever encoding it was saved."""

import gzip
import re
import zlib
from pathlib import Path

import chardet

from sheafdgl.errors import ConfigError, DataError, warn

_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # these start with a mark, which outranks the user's
_DETECTED = (*_MARKED, "ascii", "utf-8", "utf-16-le", "utf-16-be", "windows-1252")
_PACKED = re.compile(rb"ARROW1\0|BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd")  # and bzip2, xz and zstd
_FENCE = re.compile(r"\A\s*```\w* *(?=\n)|(?<=\n)```\s*\Z")  # around text from Markdown


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of a file, gzipped or not, with "\\n" between its lines.

    Args:
        path: The file.
        encoding: By default UTF-8, UTF-16 or UTF-32, or else Windows-1252 with a warning.

    Example:
        >>> import pathlib, sheafdgl as sd
        >>> path = pathlib.Path("names.txt")
        >>> _ = path.write_text("Zoë", encoding="utf-16")
        >>> sd.io.read_text(path)
        'Zoë'
    """
    return decode(read_bytes(path), str(path), encoding)


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked if it is gzipped."""
    try:
        content = path.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def decode(content: bytes, source: str, encoding: str | None) -> str:
    """Return the content as text, in the encoding that is named or else detected."""
    if _PACKED.match(content):
        raise DataError(
            f"{source} is a Feather file, or packed other than by gzip. Unpack it, or save it as "
            "CSV or Parquet."
        )
    content = content.rstrip(b"\x1a")  # DOS ends a file with Ctrl-Z
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_DETECTED)
    detected = (found["encoding"] or "windows-1252").lower()
    chosen = detected if detected in _MARKED else encoding or detected
    try:
        text = content.decode(chosen)
    except LookupError:
        raise ConfigError(f"The encoding {chosen!r} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{source}, line {line} is not {chosen} text. Save the file as UTF-8, or name its "
            "encoding with `encoding=`."
        ) from None
    if "\0" in text:
        raise DataError(
            f"{source} is not a text file. Check its format, or name it with `reader=`."
        )
    if chosen == "windows-1252" and not (encoding or text.isascii()):
        warn(f"{source} is not UTF-8, and was read as Windows-1252. `encoding=` names another.")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return _FENCE.sub("", text) if "```" in text[:100] else text
