"""The published files of the benchmarks, as `sources.toml` lists them."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import sheafdgl as sd

SOURCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_MISREADS = AttributeError, BadZipFile, EOFError, LookupError, TypeError, ValueError


def fetch(dataset: str, prefix: str, data_dir: Path | None) -> Path:
    """The one file of a dataset whose name starts with `prefix`."""
    source = SOURCES[dataset]
    (name,) = (name for name in source["files"] if name.startswith(prefix))
    remote = sd.RemoteFile(f"{dataset}/{name}", f"{source['url']}/{name}", source["files"][name])
    return remote.fetch(data_dir)


@contextmanager
def published(dataset: str, data_dir: Path | None) -> Iterator[list[Path]]:
    """All of a dataset's files, in the order of their names. A failure to read them blames them."""
    paths = [fetch(dataset, name, data_dir) for name in sorted(SOURCES[dataset]["files"])]
    try:
        yield paths
    except _MISREADS as error:
        raise sd.DataError(
            f"The files in {paths[0].parent} are not {dataset}'s: {str(error).rstrip('.')}. Remove "
            "them, and the published ones will be downloaded."
        ) from error
