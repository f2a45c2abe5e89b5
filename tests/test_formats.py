import pytest

import sheafdgl as sd
from sheafdgl.formats import Format

FORMAT = Format("test", (lambda old: {"b": old["a"] + 1}, lambda old: {"c": 2 * old["b"]}))


@pytest.mark.parametrize(
    "document", [{"version": 1, "a": 1}, {"version": 2, "b": 2}, {"version": 3, "c": 4}]
)
def test_each_version_reaches_the_current_one(document):
    assert FORMAT.upgrade(document) == {"version": 3, "c": 4}


@pytest.mark.parametrize(
    ("version", "message"),
    [(4, "Upgrade sheafdgl"), (0, "damaged"), (True, "damaged"), ("1", "damaged"), (1, "damaged")],
)
def test_other_documents_are_refused(version, message):
    with pytest.raises(sd.DataError, match=message):
        FORMAT.upgrade({"version": version})
