import stat

import pytest

from sheafdgl import atomic
from sheafdgl.errors import SheafError


def contents(folder):
    return {entry.name: entry.read_text() for entry in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("shared", "stale", "notes"):
        (tmp_path / "out" / name).write_text("old")
    return tmp_path / "out"


def test_a_folder_is_replaced_and_keeps_what_is_not_obsolete(folder):
    with atomic.replacing_folder(folder, obsolete=["stale"]) as scratch:
        (scratch / "shared").write_text("new")
        assert contents(folder)["shared"] == "old"
    assert contents(folder) == {"shared": "new", "notes": "old"}
    assert list(folder.parent.iterdir()) == [folder]


def test_a_failed_block_leaves_the_old_folder_and_no_litter(folder):
    def write():
        with atomic.replacing_folder(folder) as scratch:
            (scratch / "shared").write_text("new")
            (scratch / "absent").read_text()

    with pytest.raises(SheafError, match=r"Cannot write .*out: No such file"):
        write()
    assert set(contents(folder).values()) == {"old"}
    assert list(folder.parent.iterdir()) == [folder]


def test_a_replaced_file_keeps_its_permissions(folder):
    (folder / "notes").chmod(0o640)
    atomic.write_text(folder / "notes", "new")
    assert stat.S_IMODE((folder / "notes").stat().st_mode) == 0o640
    assert contents(folder)["notes"] == "new"
