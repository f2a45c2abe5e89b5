"""One hypergraph, as other tools write it and as people then save it."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import sheafdgl as sd
from sheafdgl.plugin_system.catalog import Catalog

MEMBERS = [[0, 1, 2], [2, 3], [0, 3, 4]]
H = np.array([[v in members for members in MEMBERS] for v in range(5)], int)
PAIRS = "0 0/1 0/2 0/2 1/3 1/0 2/3 2/4 2"
MATRIX = "1 0 1/1 0 0/1 1 0/0 1 1/0 0 1"
INDEX = "0 1 2 2 3 0 3 4/0 0 0 1 1 2 2 2"
MTX = "%%MatrixMarket matrix coordinate pattern general/5 3 8/1 1/2 1/3 1/3 2/4 2/1 3/4 3/5 3"
XGI = {"node-data": {"a": {"size": 1}}, "edge-dict": {"x": [*"abc"], "y": [*"cd"], "z": [*"ade"]}}

# The files, of which the first is read; its reader, if it needs one; the node and hyperedge ids.
LAYOUTS = {
    "pairs": ({"g.txt": PAIRS}, "pairs", "01234", "012"),
    "matrix": ({"g.txt": MATRIX}, "matrix", "01234", "012"),
    "named matrix": (
        {"g.txt": "id x y z/a 1 0 1/b 1 0 0/c 1 1 0/d 0 1 1/e 0 0 1"},
        "matrix",
        "abcde",
        "xyz",
    ),
    "index": ({"g.txt": INDEX}, "index", "01234", "012"),
    "named lines": ({"g.txt": "x: a b c/y: c d/z: a d e"}, None, "abcde", "xyz"),
    "groups": ({"g.txt": "x a b c/y c d/z a d e"}, "groups", "abcde", "xyz"),
    "hmetis": ({"g.hgr": "%by hand/3 5/1 2 3/3 4/1 4 5"}, None, "12345", "123"),
    "matrix market": ({"g.mtx": MTX}, None, "12345", "123"),
    "gmt": ({"g.gmt": "x\t\ta\tb\tc/y\tna\tc\td/z\tna\ta\td\te"}, None, "abcde", "xyz"),
    "hgf": (
        {"g.hgf": "5 3/1=true 2=true 3=true/3=true 4=true/1=true 4=true 5=true"},
        None,
        "12345",
        "123",
    ),
    "simplices": (
        {"g-nverts.txt": "3/2/3", "g-simplices.txt": "1/2/3/3/4/1/4/5", "g-times.txt": "7/8/9"},
        None,
        "12345",
        "123",
    ),
    "allset": (
        {
            "g.edges": "0 5/1 5/2 5/2 6/3 6/0 7/3 7/4 7",
            "g.content": "/".join(f"{k} 0.5 {k % 2}" for k in range(8)),
        },
        None,
        "01234",
        "567",
    ),
    "xgi": ({"g.json": json.dumps(XGI)}, None, "abcde", "xyz"),
    "cells": ({"g.csv": "group,members/x,a; b; c/y,c; d/z,a; d; e"}, None, "abcde", "xyz"),
}


def as_sheet(text, delimiter):
    rows = [re.split("[ \t]", line) for line in text.splitlines()]
    width = max(map(len, rows))
    return "".join(delimiter.join(row + [""] * (width - len(row))) + "\r\n" for row in rows)


FORMS = {
    "plain": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
    "markdown": lambda text: f"```text\n{text}```\n".encode(),
    "unicode text": lambda text: as_sheet(text, "\t").encode("utf-16"),
    "semicolons": lambda text: as_sheet(text, ";").encode(),
    "commas": lambda text: as_sheet(text, ",").encode(),
}


def save(files, form="plain"):
    for name, text in files.items():
        Path(name).write_bytes(FORMS[form](text.replace("/", "\n") + "\n"))
    return next(iter(files))


def check(tables, nodes, hyperedges):
    graph = tables.graph
    assert (graph.num_nodes, graph.num_hyperedges, graph.num_incidences) == (5, 3, 8)
    found = {
        (tables.node_ids[v], tables.hyperedge_ids[e])
        for v, e in zip(graph.node, graph.hyperedge, strict=True)
    }
    assert found == {
        (nodes[v], hyperedges[e]) for e, members in enumerate(MEMBERS) for v in members
    }
    return tables


@pytest.mark.parametrize(
    ("layout", "form"),
    [
        (layout, form)
        for layout in LAYOUTS
        for form in list(FORMS)[: 3 if layout in ("xgi", "cells") else None]
    ],
)
def test_each_layout_in_each_form(layout, form):
    files, reader, nodes, hyperedges = LAYOUTS[layout]
    options = {"delimiter": {"semicolons": ";", "commas": ","}.get(form)} if layout == "gmt" else {}
    check(sd.io.read(save(files, form), reader=reader, **options), nodes, hyperedges)


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".xlsx"])
@pytest.mark.parametrize("layout", ["matrix", "named matrix", "index"])
def test_a_matrix_or_an_index_is_recognised_and_named(layout, suffix):
    files, reader, nodes, hyperedges = LAYOUTS[layout]
    rows = pd.DataFrame(line.split() for line in files["g.txt"].split("/"))
    (rows.to_excel if suffix == ".xlsx" else rows.to_csv)(f"g{suffix}", header=False, index=False)
    with pytest.warns(sd.SheafWarning, match=f'`reader="{reader}"`'):
        check(sd.io.read(f"g{suffix}"), nodes, hyperedges)


@pytest.mark.parametrize(
    ("write", "nodes", "hyperedges"),
    [
        (pd.DataFrame(H).to_csv, "01234", "012"),
        (lambda path: pd.DataFrame(H).to_csv(path, index=False), "01234", "012"),
        (lambda path: pd.DataFrame(H, [*"abcde"]).to_csv(path, header=False), "abcde", "012"),
        (lambda path: pd.DataFrame(H, columns=[*"xyz"]).to_csv(path, index=False), "01234", "xyz"),
        (pd.DataFrame(H, pd.Index(range(1, 6), name="node"), [*"xyz"]).to_csv, "12345", "xyz"),
        (pd.DataFrame(H > 0, [*"abcde"], [*"xyz"]).to_csv, "abcde", "xyz"),
        (pd.DataFrame(np.where(H, "x", ""), [*"abcde"], [*"pqr"]).to_csv, "abcde", "pqr"),
        (
            lambda path: pd.DataFrame(H, [*"abcde"], [*"xyz"]).to_csv(path, index_label=False),
            "abcde",
            "xyz",
        ),
        (lambda path: np.savetxt(path, H), "01234", "012"),
    ],
)
def test_matrices_as_numpy_pandas_and_r_write_them(write, nodes, hyperedges):
    write("g.csv")
    with pytest.warns(sd.SheafWarning, match='`reader="matrix"`'):
        assert check(sd.io.read("g.csv"), nodes, hyperedges).graph.incidence_features is None


def test_a_matrix_below_a_title():
    text = "Who is in what,,,/,,,/" + LAYOUTS["named matrix"][0]["g.txt"].replace(" ", ",")
    check(sd.io.read(save({"g.csv": text}), reader="matrix"), "abcde", "xyz")


def test_an_index_as_numpy_writes_it():
    np.savetxt("g.txt", np.nonzero(H))
    with pytest.warns(sd.SheafWarning, match='`reader="index"`'):
        check(sd.io.read("g.txt"), "01234", "012")


def test_two_cells_on_each_line_are_a_graph_until_the_user_says_otherwise():
    with pytest.warns(sd.SheafWarning, match=r'read as a graph.*`reader="list"`.*`reader="pairs"`'):
        assert sd.io.read(save({"g.txt": PAIRS})).graph.num_hyperedges == 8
    assert sd.io.read("g.txt", reader="list").graph.num_hyperedges == 8
    assert sd.io.read("g.txt", reader="pairs", transpose=True).graph.num_hyperedges == 5


@pytest.mark.parametrize(
    ("text", "nodes", "hyperedges"),
    [
        (PAIRS, "01234", "012"),
        ("a x/b x/c x/c y/d y/a z/d z/e z", "abcde", "xyz"),
        ("0 1 2/2 3/0 3 4", "01234", "123"),
        ("a b c/c d/a d e", "abcde", "123"),
    ],
)
def test_the_remedy_for_a_missing_header_gives_the_right_hypergraph(text, nodes, hyperedges):
    with pytest.raises(sd.DataError, match=r"header.*is missing") as caught:
        sd.io.read(save({"g.csv": text}, "commas"))
    (reader,) = re.findall(r'`reader="(\w+)"`', str(caught.value))
    check(sd.io.read("g.csv", reader=reader), nodes, hyperedges)


@pytest.mark.parametrize(
    "files",
    [
        {"g.txt": "x: a, b, c/y: c, d/z: a, d, e"},
        {"g.txt": "x:a,b,c/y:c,d/z:a,d,e"},
        {"g.txt": "# Teams: three/x: a;b/y: c;d/z: a;d;e/x: c"},
        {"g.txt": "group\tmembers/x\ta|b|c/y\tc|d/z\ta|d|e"},
        {"g.csv": "group;members/x;a, b, c/y;c, d/z;a, d, e"},
        {"g.csv": "team,members/x,\"['a', 'b', 'c']\"/y,\"['c', 'd']\"/z,\"['a', 'd', 'e']\""},
        {"g.csv": 'team,members/x,"frozenset({a, b, c})"/y,"{c, d}"/z,"(a, d, e)"'},
        {"g.csv": 'group,members/x,"a/b/c"/y,"c/d"/z,"a/d/e"'},
        {"g.gmt": "Name\tDescription\tGenes/x\t\ta\tb\tc/y\t\tc\td/z\t\ta\td\te"},
        {"g.csv": "person,groups/a,x; z/b,x/c,x; y/d,y; z/e,z"},
    ],
)
def test_one_row_for_each_group(files):
    check(sd.io.read(save(files)), "abcde", "xyz")


def test_names_may_have_colons():
    tables = sd.io.read(save({"g.txt": "GO:1: a, b, c/GO:2: c, d/GO:3: a, d, e"}))
    check(tables, "abcde", ["GO:1", "GO:2", "GO:3"])


@pytest.mark.parametrize("kind", [list, set, tuple, np.array])
def test_cells_that_are_true_lists(kind):
    frame = pd.DataFrame({"group": [*"xyz"], "members": map(kind, MEMBERS), "year": [7, 8, 9]})
    frame.to_parquet("g.parquet")
    for source in (frame, "g.parquet"):
        years = check(sd.io.read(source), "01234", "xyz").incidences.numbers("year")
        assert years.tolist() == [7, 7, 7, 8, 8, 9, 9, 9]


@pytest.mark.parametrize("entry", ["g-simplices.txt", "."])
def test_cornells_pair_by_either_file_or_by_folder(entry):
    save(LAYOUTS["simplices"][0])
    Path("g-times.txt").rename("g-times.TXT")
    assert check(sd.io.read(entry), "12345", "123").hyperedges.numbers("time").tolist() == [7, 8, 9]


@pytest.mark.parametrize("entry", ["g.content", "."])
def test_allsets_attributes(entry):
    save(LAYOUTS["allset"][0])
    nodes = check(sd.io.read(entry), "01234", "567").nodes.to_pandas()
    assert nodes.to_dict("list") == {"features_0": [0.5] * 5, "label": [0, 1, 0, 1, 0]}


@pytest.mark.parametrize("kind", ["1", "10", "11"])
def test_hmetis_weights(kind):
    weights = [2, 3, 4] if kind != "10" else [""] * 3
    text = "3 5 {}/{} 1 2 3/% a remark/{} 3 4/{} 1 4 5".format(kind, *weights)
    tables = sd.io.read(save({"g.hgr": text + "/9/8/7/6/5" * (kind != "1")}))
    assert check(tables, "12345", "123").graph.hyperedge_weight.tolist() == [
        w or 1 for w in weights
    ]
    assert tables.nodes.to_pandas().to_dict("list") == (
        {} if kind == "1" else {"weight": [9, 8, 7, 6, 5]}
    )


def test_an_hgf_may_lack_the_lines_of_its_last_empty_hyperedges():
    assert sd.io.read(save({"g.hgf": "2 2/1=true"})).graph.hyperedge_size.tolist() == [1, 0]
    with pytest.warns(sd.SheafWarning, match="lines for 1 hyperedges"):
        assert sd.io.read(save({"g.hgf": "2 3/1=true"})).graph.hyperedge_size.tolist() == [1, 0, 0]


def test_gene_sets_keep_their_descriptions():
    tables = sd.io.read(save(LAYOUTS["gmt"][0]))
    assert tables.hyperedges.text("description").to_pylist() == [None, "na", "na"]


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_scipys_files(layout):
    sparse.save_npz("g.npz", layout(H.T))
    check(sd.io.read("g.npz", transpose=True), "01234", "012")


def test_a_sparse_vector_is_no_matrix():
    np.savez("g.npz", format="coo", shape=[3], data=[1.0], coords=[[1]], _is_array=True)
    with pytest.raises(sd.DataError, match="not a readable sparse matrix"):
        sd.io.read("g.npz")


@pytest.mark.parametrize(
    "files",
    [
        {"g.mtx": "%%MatrixMarket matrix coordinate real general/2 2 3/2 2 -3/1 1 0.5/2 1 1"},
        {"g.mtx": "%%MatrixMarket;matrix;coordinate;integer;general/2;2;3/2;2;-3/1;1;0,5/2;1;1"},
        {"g.hgf": "2 2/1=0.5 2=1/2=-3"},
        {"g.hgf": '"""A/remark"""/2 2/1=0,5 2=1/2=-3'},
        {"g.gmt": "x\t\ta,0.5\tb,1.0/y\t\tb,-3"},
        {"g.dat": "a x 0.5/b y -3/b x 1"},
        {"g.txt": "0,5;0/1;-3"},
    ],
)
def test_a_matrixs_values_are_features(files):
    graph = sd.io.read(save(files), reader={"g.txt": "matrix", "g.dat": "pairs"}.get(*files)).graph
    assert graph.incidence_features.tolist() == [[0.5], [1], [-3]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g.hgr": "3 5/1 2 3/3 4"}, "declares 3 more lines, and has 2"),
        ({"g.hgr": "1 5/0 1"}, "line 2: '0' is not a whole number from 1 to 5"),
        ({"g.hgr": "1 5 2/1"}, "format 1, 10 or 11"),
        ({"g.hgr": "1 2000000000/1"}, "SHEAFDGL_MAX_UNUSED"),
        ({"g.mtx": MTX.replace("5 3 8", "5 2000000000 8")}, "SHEAFDGL_MAX_UNUSED"),
        ({"g.mtx": MTX.replace("5 3 8", "5 3 2000000000")}, "fewer entries"),
        ({"g.hgf": "2 1/3=true"}, "line 2: '3'"),
        ({"g.hgf": "2 1/1=true/2=true"}, "more lines than its 1 hyperedges"),
        ({"g.hgf": "2 2000000000/1=true"}, "SHEAFDGL_MAX_UNUSED"),
        ({"g.gmt": "x,na,a,b"}, "`delimiter=`"),
        ({"g.gmt": "x\t\ta/x\t\tb"}, "two hyperedges have the id 'x'"),
        ({"g-nverts.txt": "2/2", "g-simplices.txt": "1/2/3"}, "add up to 4"),
        ({"g-simplices.txt": "1/2/3"}, "Cannot read g-nverts.txt"),
        ({"g.edges": "0 5/1 5", "g.content": "0 1 a"}, "no line for the node '1'"),
        ({"g.txt": "1 0 1/1 1/0 0 1"}, "line 2 has 2 values"),
        ({"g.csv": ",p,q,r/a,1,0,1/b,1,0,0/c,1,?,0/d,0,1,1"}, "line 4.*'\\?' is not a number"),
        ({"g.csv": ",p,q,r/a,1,0,1/b,1,0,0/c,1,NA,0/d,0,1,1"}, "line 4: the weight is missing"),
        ({"g.csv": "paper,author,f,g,h/7,5,1,0,0/8,5,0,0,1"}, "`node_column=`"),
        ({"g.txt": "x: a b/y: b c/c d"}, "line 3 lacks"),
        ({"g.json": '{"edge-dict": {"x": 1}}'}, "edge-dict.x .*valid list"),
    ],
)
def test_a_fault_is_named(files, message):
    with pytest.raises(sd.SheafError, match=message):
        sd.io.read(save(files))


def test_scipy_reads_the_matrix_that_we_write():
    with pytest.warns(sd.SheafWarning, match="node ids"):
        sd.io.write(sd.io.Tables.of(sd.Hypergraph.from_matrix(H)), "g.mtx")
    assert (scipy.io.mmread("g.mtx").toarray() == H).all()


def contents(tables, holds):
    """What must come back from a format that holds this much."""
    graph, nodes = tables.graph, tables.node_ids
    names = nodes if "node ids" in holds else range(len(nodes))
    roles = [(*graph.role_names, None)[k] for k in graph.role] if graph.role_names else None
    rows = [[] for _ in tables.hyperedge_ids]
    for i, (v, e) in enumerate(zip(graph.node.tolist(), graph.hyperedge.tolist(), strict=True)):
        role = roles[i] if "roles" in holds else None
        value = graph.incidence_features[i].item() if "incidence attributes" in holds else None
        rows[e].append((names[v], role, value))
    return [
        ("hyperedge ids" in holds and name, "weights" in holds and weight, set(row))
        for name, weight, row in zip(
            tables.hyperedge_ids, graph.hyperedge_weight.tolist(), rows, strict=True
        )
        if row or "empty hyperedges" in holds
    ], "isolated nodes" in holds and len(nodes)


@pytest.mark.filterwarnings("ignore::sheafdgl.errors.SheafWarning")
@pytest.mark.parametrize(
    ("target", "reader"),
    [
        *((f"g.{suffix}", "table") for suffix in ("csv", "tsv", "xlsx", "parquet")),
        *((f"g.{suffix}", suffix) for suffix in ("hgr", "mtx", "dgl")),
        *(("g.txt", "text"), ("g.json", "hif"), ("g", "cornell")),
    ],
)
def test_random_hypergraphs_come_back(target, reader):
    words = ["007", "7", "NA", "=1+1", "a b", "c,d", 'e"f', "g: h", "é;", "[i]", "0", "1", "# j"]
    holds = Catalog().get("reader", reader).load().holds
    for seed in range(12):
        draw = random.Random(seed)
        nodes, hyperedges = (draw.sample(words, draw.randint(2, 9)) for _ in range(2))
        roles = draw.choice([["tail", "head"], ["chair", "007", None]])
        every = [
            (v, e, r) for v in range(len(nodes)) for e in range(len(hyperedges)) for r in roles
        ]
        shared = [(0, 0, roles[0]), (1, 0, roles[1])]  # or else each row could pass for a list
        node, hyperedge, role = zip(*dict.fromkeys(shared + draw.sample(every, 8)), strict=True)
        graph = sd.Hypergraph.from_incidences(
            node,
            hyperedge,
            len(nodes),
            len(hyperedges),
            [draw.choice([0, 0.1, 3]) for _ in hyperedges],
            roles=list(role),
            incidence_features=[draw.uniform(-9, 9) for _ in node],
        )
        labels = sd.io.Table.of({"label": [k % 2 for k in range(len(nodes))]}, "labels", nodes)
        tables = sd.io.Tables.of(graph, node_ids=nodes, hyperedge_ids=hyperedges, nodes=labels)
        sd.io.write(tables, target, force=True)
        back = sd.io.read(target, role="role" if reader == "table" else None)
        assert contents(back, holds) == contents(tables, holds), seed


def mutate(content, draw):
    start = draw.randrange(len(content))
    junk = [
        b"",
        b"\n",
        b'"',
        b"-1",
        b"9" * 12,
        b"1e400",
        b"nan",
        b"\xff",
        b"\0",
        b" ",
        b",",
        b"[",
        b":",
    ]
    kind = draw.random()
    if kind < 0.15:
        return content[:start]
    patch = draw.choice(junk) if kind < 0.7 else draw.randbytes(1)
    return (
        content[:start] + patch + content[start + (draw.choice([0, 1, 3]) if kind < 0.7 else 1) :]
    )


@pytest.mark.filterwarnings("ignore::sheafdgl.errors.SheafWarning")
@pytest.mark.parametrize("layout", [*LAYOUTS, "g.csv", "g.xlsx", "g.parquet", "g.json", "g.npz"])
def test_a_mutated_file_is_read_or_refused_by_us(layout):
    files, reader, *_ = LAYOUTS.get(layout, ({layout: ""}, None))
    entry, draw, refusals = save(files), random.Random(0), []
    if layout == "g.npz":
        sparse.save_npz(entry, sparse.csr_array(H), compressed=False)
    elif layout not in LAYOUTS:
        sd.io.write(sd.io.Tables.of(sd.Hypergraph.from_matrix(H * 2)), entry, force=True)
    originals = {name: Path(name).read_bytes() for name in files}
    for _ in range(30):
        victim = draw.choice(list(files))
        Path(victim).write_bytes(mutate(originals[victim], draw))
        try:
            sd.io.read(entry, reader=draw.choice([None, reader]))
        except sd.SheafError as error:
            refusals.append(str(error))
        Path(victim).write_bytes(originals[victim])
    assert refusals
    assert [text for text in refusals if not any(name in text for name in files)] == []
