import io
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sheafdgl as sd

IDS = ["=1+1", "+a", "-a", "@a", "'=b", "-5", "-1.5e3", "007", "<b>x</b>", 'a,"b"', "é"]


def test_formulas_are_guarded_and_numbers_are_not():
    stream = io.StringIO()
    sizes = np.array([0.1, -2, 3], np.float32)
    frame = pd.DataFrame({"id": ["=1+1", "-5", None], "=p": sizes, "n": [1, np.nan, 2]})
    sd.io.write_table(frame, stream)
    assert stream.getvalue() == "id,'=p,n\n'=1+1,0.1,1.0\n-5,-2.0,\n,3.0,2.0\n"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_ids_come_back_as_written(suffix):
    sd.io.write_table(pd.DataFrame({"node": IDS, "hyperedge": "x"}), f"g{suffix}")
    assert sd.io.read(f"g{suffix}").node_ids == tuple(IDS)


def test_a_workbook_holds_no_formula():
    sd.io.write_table(pd.DataFrame({"=h": ["=1+1"]}), "t.xlsx")
    cells = openpyxl.load_workbook("t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=h", "s"), ("=1+1", "s")]


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "cannot hold"), ("t.doc", r"\.csv")])
def test_a_refused_table_leaves_the_old_file(save, name, message):
    save(name, "old")
    with pytest.raises(sd.SheafError, match=message):
        sd.io.write_table(pd.DataFrame({"id": ["\x01"]}), name)
    assert [file.read_text() for file in Path().iterdir()] == ["old"]


def test_an_attribute_called_node_does_not_clash_with_the_ids():
    nodes = pd.DataFrame({"key": ["a"], "node": ["b"]})
    tables = sd.io.read(pd.DataFrame({"node": ["a"], "group": ["x"]}), nodes, id_column="key")
    sd.io.write(tables, "g.csv", "n.parquet")
    assert pd.read_parquet("n.parquet").to_dict("list") == {"node_id": ["a"], "node": ["b"]}
    with pytest.raises(sd.DataError, match="two columns called 'a'"):
        sd.io.write_table(pd.DataFrame([[1, 2]], columns=["a", "a"]), "t.parquet")


def test_numbers_are_ids_too_and_their_loss_is_reported():
    tables = sd.io.read(pd.DataFrame({"node": ["a", "b"], "group": [2, 1]}))
    with pytest.warns(sd.SheafWarning, match="hyperedge ids"):
        sd.io.write(tables, "g.txt")
    with pytest.warns(sd.SheafWarning, match="`hyperedges=` keeps the old ids"):
        sd.io.write(tables, "h.txt", hyperedges="e.csv")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.filterwarnings("ignore::sheafdgl.errors.SheafWarning")
@pytest.mark.parametrize("target", ["g.json", "g.xlsx", "g.parquet", "g"])
def test_what_is_written_is_private(target):
    sd.io.write(sd.io.read(pd.DataFrame({"node": ["a"], "group": ["x"]})), target, "n.csv")
    assert {file.stat().st_mode & 0o777 for file in Path().rglob("*.*")} == {0o600}


def test_a_table_is_written_through_a_link():
    Path("real.csv").write_text("old")
    Path("link.csv").symlink_to("real.csv")
    sd.io.write_table(pd.DataFrame({"a": [1]}), "link.csv")
    assert Path("real.csv").read_text() == "a\n1\n"
