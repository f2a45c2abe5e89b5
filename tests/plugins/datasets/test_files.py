import json
from pathlib import Path

import pytest
import torch

import sheafdgl as sd

PEOPLE = """id,size,party,split
a,1,red,Train
b,3,blue,train
c,1,red,val
d,3,blue,test
e,2,,
"""


def load(people=PEOPLE, **options):
    Path("groups.csv").write_text("node,group\na,x\nc,x\nb,y\nd,y\n")
    Path("people.csv").write_text(people)
    paths = {"structure": "groups.csv", "nodes": "people.csv", "label": "party"}
    return sd.load_dataset("files", **paths | options)


def test_labels_features_and_the_own_split():
    data = load()
    assert (data.class_names, data.labels.tolist()) == (("blue", "red"), [1, 0, 1, 0, -1])
    assert data.features.sign().tolist() == [[-1], [1], [-1], [1], [0]]
    assert [part.tolist() for part in data.splits[0]] == [[0, 1], [2], [3]]


def test_the_split_column_is_no_feature_even_if_it_is_not_used():
    data = load(split=[])
    assert (data.splits, data.num_features) == (None, 1)


def test_without_features_nodes_are_one_hot():
    assert torch.equal(load(ignore=["size"]).features.to_dense(), torch.eye(5))


def test_hyperedge_features():
    Path("e.csv").write_text("group,year,note\nx,2020,p\ny,2022,q\n")
    features = load(hyperedges="e.csv", ignore=["note"]).graph.hyperedge_features
    assert features.flatten().tolist() == pytest.approx([-1, 1])


def test_roles_and_incidence_features_but_never_the_label():
    Path("m.csv").write_text("node,group,part,year,party\nb,x,p,2022,0\na,x,q,2020,1\n")
    graph = load(structure="m.csv", role="part").graph
    assert (graph.role_names, graph.role.tolist()) == (("p", "q"), [1, 0])
    assert graph.incidence_features.flatten().tolist() == pytest.approx([-1, 1])
    assert load(structure="m.csv", role="part", ignore=["year"]).graph.incidence_features is None


def test_validation_is_taken_from_training_if_the_split_has_none():
    with pytest.warns(sd.SheafWarning, match="held out"):
        (split,) = load(PEOPLE.replace("val", "train")).splits
    assert [len(part) for part in split] == [2, 1, 1]
    assert split.test.tolist() == [3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("e,2,,", "e,2,,test", "no label"),
        ("e,2,,", "e,2,green,", "only one example: 'green'"),
    ],
)
def test_something_doubtful_is_reported(old, new, message):
    with pytest.warns(sd.SheafWarning, match=message):
        assert load(PEOPLE.replace(old, new)).splits[0].test.tolist() == [3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("val", "later", "row 4, column 'split': 'later'"),
        ("test", "val", "no labelled node for 'test'"),
        ("blue", "red", "only the class 'red'"),
        ("party", "parties", "Did you mean 'parties'"),
    ],
)
def test_a_fault_is_named(old, new, message):
    with pytest.raises(sd.DataError, match=message):
        load(PEOPLE.replace(old, new))


def test_a_registry_finds_its_files_from_another_folder(cli, monkeypatch):
    load()
    Path("registry.toml").write_text(
        'version = 1\n[experiments.mine]\nmodel = "mlp"\nruns = 1\nepochs = 2\n'
        'dataset = { name = "files", structure = "groups.csv", nodes = "people.csv", '
        'label = "party" }\n'
    )
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result = cli("run", "mine", "--registry", "../registry.toml", "--json")
    assert result.exit_code == 0, result.stderr
    structure = json.loads(result.stdout)[0]["config"]["dataset"]["structure"]
    assert Path(structure).samefile("../groups.csv")


@pytest.mark.parametrize("options", [{"delimiter": "tab"}, {"reader_options": {"delimiter": "\t"}}])
def test_options_are_spelt_as_on_the_command_line(options):
    Path("g.txt").write_text("a,c\tb\n")
    people = PEOPLE.replace(",", "\t").replace("\na", "\na,c")
    assert load(people, structure="g.txt", **options).graph.node.tolist() == [0, 1]
