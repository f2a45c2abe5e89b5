"""Finding a dataset's files: in the data folder, in the cache, or by download."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from sheafdgl import atomic
from sheafdgl.errors import DownloadError, warn


def cache_dir() -> Path:
    return Path(os.environ.get("SHEAFDGL_CACHE") or pooch.os_cache("sheafdgl")).expanduser()


@dataclass(frozen=True)
class RemoteFile:
    """A dataset's file, which is downloaded once and checked.

    Args:
        path: Where it is kept, relative to the data folder or the cache.
        url: Where it comes from.
        checksum: "sha256:…", or "git:…" for the id that `git hash-object` gives the file.

    Example:
        >>> import hashlib, pathlib, sheafdgl as sd
        >>> _ = pathlib.Path("groups.txt").write_bytes(b"a b")
        >>> checksum = "sha256:" + hashlib.sha256(b"a b").hexdigest()
        >>> file = sd.RemoteFile("groups.txt", "https://example.org/groups.txt", checksum)
        >>> file.fetch(data_dir=pathlib.Path()).read_text()  # it is there, so nothing is downloaded
        'a b'
    """

    path: str
    url: str
    checksum: str

    def fetch(self, data_dir: Path | None = None) -> Path:
        """The local file. `$SHEAFDGL_MIRROR/path` replaces the URL, if that variable is set."""
        if data_dir is not None and (own := data_dir / self.path).is_file():
            if not self._matches(own):
                warn(f"{own} differs from the published file, so results may not be comparable.")
            return own
        cached = cache_dir() / self.path
        if cached.is_file():
            if self._matches(cached):
                return cached
            warn(f"{cached} is damaged, and will be downloaded again.")
            cached.unlink(missing_ok=True)

        mirror = os.environ.get("SHEAFDGL_MIRROR")
        url = f"{mirror.rstrip('/')}/{self.path}" if mirror else self.url
        by_hand = (data_dir or cache_dir()) / self.path
        remedy = f"Try again, or fetch the file by hand and put it at {by_hand}"
        download = pooch.HTTPDownloader(
            progressbar=sys.stderr.isatty(), chunk_size=2**16, timeout=30
        )
        with atomic.replacing(cached) as scratch:
            print(f"Downloading {url}", file=sys.stderr)
            try:
                download(url, str(scratch), None)
            except requests.RequestException as error:
                reason = type(error).__name__ if error.response is None else error.response.reason
                raise DownloadError(f"Cannot download {url} ({reason}).\n{remedy}") from error
            if not self._matches(scratch):
                raise DownloadError(
                    f"{url} arrived cut off or altered: its checksum is wrong.\n{remedy}"
                )
        return cached

    def _matches(self, file: Path) -> bool:
        algorithm, expected = self.checksum.split(":")
        if algorithm != "git":
            return pooch.file_hash(str(file), algorithm) == expected
        content = file.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == expected
