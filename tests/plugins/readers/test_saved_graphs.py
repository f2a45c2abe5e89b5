from pathlib import Path

import pandas as pd
import pytest
import torch

import sheafdgl as sd

dgl = sd.import_dgl()


def heterograph():
    ends = {("node", "in", "hyperedge"): ([0, 1], [0, 0])}
    return dgl.heterograph(ends, {"node": 3, "hyperedge": 2})


def test_dgls_usual_data_become_attributes():
    graph = heterograph()
    graph.nodes["node"].data.update(
        feat=torch.tensor([[1.0, 2], [3, 4], [5, 6]]),
        label=torch.tensor([1, -1, 0]),
        train_mask=torch.tensor([True, False, False]),
        test_mask=torch.tensor([False, False, True]),
    )
    graph.nodes["hyperedge"].data["weight"] = torch.tensor([2.0, 3])
    dgl.save_graphs("g.bin", [graph])
    tables = sd.io.read("g.bin")
    assert tables.graph.hyperedge_weight.tolist() == [2, 3]
    assert tables.nodes.numbers("feat_1").tolist() == [2, 4, 6]
    assert sd.io.read_labels(tables.nodes, "label")[0].tolist() == [1, -1, 0]
    assert tables.nodes.text("split").to_pylist() == ["train", None, "test"]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool])
def test_a_label_may_be_of_a_type_that_has_no_minus_one(dtype):
    graph = heterograph()
    graph.nodes["node"].data["label"] = torch.tensor([1, 0, 1], dtype=dtype)
    dgl.save_graphs("g.bin", [graph])
    assert sd.io.read("g.bin").nodes.numbers("label").tolist() == [1, 0, 1]


def test_dgl_loads_what_we_write():
    nodes = pd.DataFrame({"x_0": [1, None], "x_1": [3, 4], "label": [1, 0], "kind": ["a", "b"]})
    tables = sd.io.read(sd.Hypergraph.from_hyperedges([[0, 1]], weights=[2]), nodes)
    with pytest.warns(sd.SheafWarning) as caught:
        sd.io.write(tables, "g.dgl")
    assert "'kind'" in str(caught[0].message)
    (graph,), _ = dgl.load_graphs("g.dgl")
    data = graph.nodes["node"].data
    assert data["x"].nan_to_num(-1).tolist() == [[1, 3], [-1, 4]]
    assert data["label"].tolist() == [1, 0]
    assert sd.Hypergraph.from_dgl(graph).hyperedge_weight.tolist() == [2]


def test_roles_types_and_incidence_features_survive():
    graph = sd.Hypergraph.from_directed(
        [[0], [2]], [[1], [0]], incidence_features=[1, 2, 3, 4], hyperedge_types=["p", "q"]
    )
    sd.io.write_dgl(sd.io.Tables.of(graph), Path("g.dgl"))
    tables = sd.io.read("g.dgl")
    assert [tables.graph.role_names[k] for k in tables.graph.role] == [
        "tail",
        "head",
        "head",
        "tail",
    ]
    assert tables.incidences.numbers("features_0").tolist() == [1, 3, 4, 2]
    assert (tables.graph.type_names, tables.hyperedges.columns) == (("p", "q"), [])


def test_one_of_several_graphs_must_be_chosen():
    dgl.save_graphs("g.bin", [dgl.graph(([0], [1])), heterograph()])
    with pytest.raises(sd.DataError, match="index=K"):
        sd.io.read("g.bin")
    with pytest.raises(sd.DataError, match=r"g\.bin.*'node' and 'hyperedge'"):
        sd.io.read("g.bin", index=0)
    assert sd.io.read("g.bin", index=1).graph.num_incidences == 2


@pytest.mark.parametrize(
    ("kept", "message"), [(4, "not written by"), (-100, "cut off"), (-300, "cut off")]
)
def test_a_damaged_file(kept, message):
    dgl.save_graphs("g.bin", [heterograph()])
    Path("g.bin").write_bytes(Path("g.bin").read_bytes()[:kept])
    with pytest.raises(sd.DataError, match=message):
        sd.io.read("g.bin")


def test_a_few_bytes_cannot_declare_a_billion_nodes():
    ends = {("node", "in", "hyperedge"): ([0], [0])}
    dgl.save_graphs("g.bin", [dgl.heterograph(ends, {"node": 10**9, "hyperedge": 1})])
    with pytest.raises(sd.LimitError, match="SHEAFDGL_MAX_UNUSED"):
        sd.io.read("g.bin")


def test_the_loss_of_the_class_minus_one_is_reported():
    tables = sd.io.read(sd.Hypergraph.from_hyperedges([[0, 1]]), pd.DataFrame({"label": [-1, 1]}))
    with pytest.warns(sd.SheafWarning, match="cannot hold the class -1"):
        sd.io.write_dgl(tables, Path("g.dgl"))
