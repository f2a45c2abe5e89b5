"""The published files of the benchmarks, as `sources.toml` lists them."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import sheafdgl as sd

SOURCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_MISREADS = AttributeError, BadZipFile, EOFError, LookupError, TypeError, ValueError


@contextmanager
def published(dataset: str, data_dir: Path | None) -> Iterator[list[Path]]:
    """Yield a dataset's files by name, and turn a failure to read them into a `DataError`."""
    source = SOURCES[dataset]
    folder = source.get("folder", dataset)
    paths = [
        sd.RemoteFile(f"{folder}/{name}", f"{source['url']}/{name}", checksum).fetch(data_dir)
        for name, checksum in sorted(source["files"].items())
    ]
    try:
        yield paths
    except _MISREADS as error:
        raise sd.DataError(
            f"The files in {paths[0].parent} are not {dataset}'s: {str(error).rstrip('.')}. Remove "
            "them, and the published ones will be downloaded."
        ) from error
