"""Which rows a model takes for those that it was fitted on, and which column holds their ids."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sheafdgl as sd
from tests.tabular.clubs import NEW, OLD, fit, quiet
from tests.tabular.communities import communities

pytestmark = quiet


@pytest.mark.parametrize("model", ["logistic", "hypergnn"])
def test_an_export_whose_ids_restart_gets_the_answers_of_fresh_ids(model):
    old, new = (table.assign(desk=table.index % 2) for table in (OLD, NEW))
    fitted = fit(old, model=model, **({"epochs": 3} if model == "hypergnn" else {}))
    fresh, restarted = (fitted.predict(new.assign(id=new.index + k)) for k in (10**6, 0))
    assert np.allclose(restarted.p_left, fresh.p_left, atol=1e-5)
    assert fitted.evaluate(new.assign(id=new.index)).rows == 60  # with no warning of fitted rows


@pytest.mark.parametrize("change", [{"x": 9.0}, {"desk": 999}, {"id": -1}])
def test_a_fitted_row_with_any_cell_changed_is_another_row(change):
    model, size = fit(), (OLD.club[0] == OLD.club).sum()

    def club_size(row):
        groups = model.explain(row, node=row.id[0]).hyperedges.set_index("hyperedge")
        return groups["size"][f"club={OLD.club[0]}"]

    assert (club_size(OLD[:1]), club_size(OLD[:1].assign(**change))) == (size, size + 1)


@pytest.mark.parametrize("features", [["x", "y"], []])
def test_only_the_same_structure_inherits_the_fitted_labels(features):
    groups, nodes, _ = communities()
    nodes = nodes[["id", *features, "side"]]
    model = sd.fit(groups, nodes, label="side", model="logistic")
    renamed = groups.assign(hyperedge="line " + groups.hyperedge)
    for same in (groups, renamed, groups[20:]):
        with pytest.warns(sd.SheafWarning, match="learnt from 80 of these 80"):
            model.evaluate(same, nodes)
    shuffled = groups.assign(node=np.random.default_rng(0).permutation(groups.node))
    with pytest.warns(sd.SheafWarning, match="knows the labels of 0 of these 120"):
        model.predict(shuffled.drop_duplicates(), nodes)


def test_broad_groups_of_the_same_names_do_not_make_the_same_hypergraph():
    def countries(seed):
        country = np.random.default_rng(seed).choice(list("ab"), 300, p=[0.85, 0.15])
        return pd.DataFrame({"node": range(300), "hyperedge": country})

    nodes = pd.DataFrame({"id": range(300), "x": np.arange(300) % 2, "y": np.arange(300) % 3})
    model = sd.fit(countries(0), nodes, label="y", model="logistic")
    with pytest.warns(sd.SheafWarning, match="knows the labels of 0 of"):
        model.predict(countries(1), nodes)


@pytest.mark.filterwarnings("ignore:.*(left out|merged|repeat)")
@pytest.mark.parametrize("name", ["id", "account_id"])
@pytest.mark.parametrize("flaw", ["repeated row", "repeated id", "blank id", "second id"])
def test_the_ids_of_a_table_sorted_by_its_label_are_never_a_feature(name, flaw):
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: range(600), "club": random.integers(30, size=600)})
    table = table.assign(x=random.normal(size=600), y=np.arange(600) // 300)
    if flaw == "repeated row":
        table = pd.concat([table, table[5:6]], ignore_index=True)
    elif flaw == "second id":
        table["orderId"] = table[name] + 7
    else:
        table[name] = table[name].where(table.index != 5, 4 if flaw == "repeated id" else None)
    model = sd.fit(table, groups="club", label="y", model="boosted-trees")
    assert model.report.model.auroc < 0.65
    assert model.predict(table[100:102].reset_index(drop=True)).node.tolist() == (
        [0, 1] if flaw in ("repeated id", "blank id") else [100, 101]
    )


@pytest.mark.filterwarnings("ignore:.*(imputed|blank)")
def test_without_ids_a_blank_row_keeps_the_others_in_their_places():
    model = fit(OLD[["x", "club", "side"]], groups="club")
    Path("new.csv").write_text("x,club\n1,3\n,\n0,4\n2,5\n")
    assert model.predict("new.csv").node.astype(int).tolist() == [0, 2, 3]
    assert model.predict(pd.read_csv("new.csv")).node.tolist() == [0, 2, 3]


@pytest.mark.parametrize("name", ["mean", "Total"])
def test_a_last_row_that_is_called_like_a_total_is_predicted(name):
    NEW[:4].assign(id=["a", "b", "c", name]).to_csv("new.csv", index=False)
    assert fit().predict("new.csv").node.tolist() == ["a", "b", "c", name]


def test_groups_are_matched_as_categories_are():
    old, new = (table.assign(club=table.club.map("de{}".format)) for table in (OLD, NEW))
    model = fit(old.assign(desk=old.desk.astype(str).where(old.index % 9 > 0, "NULL")))
    assert model.predict(new.assign(club=new.club.str.upper())).equals(model.predict(new))
    assert model.predict(new.assign(desk="NULL")).equals(model.predict(new.assign(desk=None)))


@pytest.mark.filterwarnings("ignore:.*(left out|without a header)")
@pytest.mark.parametrize(
    ("name", "step", "is_feature"),
    [
        *((name, 1, False) for name in ("CUSTOMERID", "customerid", "id_user", "id.x", "IdUser")),
        *((name, 17, False) for name in ("index", "row_number", "Unnamed: 0.1")),
        *((name, 17, True) for name in ("paid", "MaxBid")),
        ("index", 0.5, True),
        ("width", 1, True),
    ],
)
def test_row_numbers_are_told_from_amounts(name, step, is_feature):
    rows = np.arange(600)
    table = pd.DataFrame({name: step * rows, "x": np.sin(rows), "club": rows % 7, "y": rows // 300})
    model = sd.fit(table, groups="club", label="y", model="logistic")
    assert (model.report.model.auroc > 0.9) == is_feature


def test_without_ids_update_keeps_each_copy_of_a_row_with_its_own_label():
    model = fit(OLD.drop(columns="id"))
    copies = NEW.drop(columns="id").iloc[[0, 0]].assign(side=["left", "right"])
    assert [model.update(copies), model.update(copies)] == [True, False]


def test_rows_that_repeat_are_known_in_most_of_their_table():
    table = OLD[["club", "side"]]
    model = fit(table, groups="club")
    assert np.allclose(model.predict(table[:399]).p_left, model.predict(table).p_left[:399])
    with pytest.warns(sd.SheafWarning, match="learnt from 399 of these 399"):
        model.evaluate(table[:399])
    with pytest.raises(sd.DataError, match="need ids"):
        model.update(table.assign(side="left"))


def test_a_row_without_a_time_is_named():
    with pytest.raises(sd.DataError, match="row 1, column 'x' is blank"):
        fit(OLD.assign(x=OLD.x.mask(OLD.index == 1)), time="x")


def test_an_export_whose_ids_restart_replaces_no_label():
    columns = ["id", "club", "side"]
    model = fit(OLD[columns], groups="club")
    clubs = OLD.club.where(OLD.index < 9, (OLD.club + 1) % 30)
    export = OLD[columns].assign(club=clubs, side="left")
    with pytest.raises(sd.DataError, match="ids of their own"):
        model.update(export)
    assert model.update(export[:9])  # which corrects some labels


def test_an_update_says_if_it_finds_no_labels():
    with pytest.warns(sd.SheafWarning, match="no column 'side'"):
        assert fit().update(NEW.rename(columns={"side": "Party"}))
