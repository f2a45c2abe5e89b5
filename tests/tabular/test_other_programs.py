"""One table gives the same answers, whichever program wrote it and in whichever types."""

import bz2
import datetime as dt
import lzma
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import sheafdgl as sd
from tests.tabular.clubs import NEW, OLD, fit, quiet
from tests.tabular.communities import communities

pytestmark = [quiet, pytest.mark.filterwarnings("ignore:.*imputed")]


def chances(model, table):
    return model.predict(table).p_left.to_numpy()


@pytest.mark.filterwarnings("ignore:Took '1.50'")
@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (np.float32([0.1, 0.2, 0.3, 1.1]), ["0.1", "0.2", "0.3", "1.1"]),
        (
            pd.date_range("2020-01-01", periods=4, freq="12h"),
            [f"2020-01-0{day}T{hour}:00:00" for day in "12" for hour in ("00", "12")],
        ),
        ([Decimal(x) for x in ("1.5", "2", "4.25", "30")], ["1.50", "2.00", "4.25", "30.00"]),
        ([100_000, 123_456, 200_000, 7], ["1e+05", "123456", "2e+05", "7"]),
    ],
)
def test_a_group_is_the_same_in_each_spelling_of_its_value(typed, written):
    def with_clubs(table, names):
        return table.assign(club=pd.Series(names).take(table.club % 4).to_numpy())

    model, new = fit(with_clubs(OLD, typed)), with_clubs(NEW, typed)
    assert model.predict(new).prediction.tolist() == NEW.side.tolist()
    with_clubs(NEW, written).to_csv("new.csv", index=False)
    assert np.allclose(chances(model, "new.csv"), chances(model, new))
    assert np.allclose(
        [chances(model, new[k : k + 1])[0] for k in range(6)], chances(model, new)[:6]
    )


def test_codes_that_only_look_like_one_number_stay_apart():
    names = ["007", "7", "1.1", "1.10", "12E3", "12000", "9007199254740993"]
    encoding = sd.io.Encoding.model_validate(
        {"columns": [{"kind": "categorical", "name": "c", "categories": names}]}
    )
    table = sd.io.Table.of({"c": [*names, "07", "1.100", "9007199254740992"]}, "t", range(10))
    with pytest.warns(sd.SheafWarning, match="unseen"):
        assert np.array_equal(encoding.apply(table), np.eye(10, 7))


@pytest.mark.parametrize("cell", ["-1", "-1.0", "-1.000", "-1,0"])
def test_a_blank_number_is_blank_however_it_is_written(cell):
    model = fit(OLD.assign(x=OLD.x.round(1).mask(OLD.index < 9, -1)), blank="-1")
    assert chances(model, NEW[:1].assign(x=cell)) == chances(model, NEW[:1].assign(x=None))


def test_thousands_are_no_blank():
    groups = pd.DataFrame({"node": ["a", "b"], "group": "g"})
    nodes = pd.DataFrame({"id": ["a", "b"], "x": ["99.000", "99,0"]})
    read = sd.io.read(groups, nodes, blank="99", decimal=",").nodes.numbers("x")
    assert np.array_equal(read, [99_000, np.nan], equal_nan=True)


def test_a_version_that_matches_as_a_number_is_reported():
    model = fit(OLD.assign(club=OLD.club.map("{}.1".format)))
    with pytest.warns(sd.SheafWarning, match="Took '3.10' for the fitted '3.1'"):
        model.predict(NEW[:1].assign(club="3.10"))


def test_a_class_with_a_point_is_the_whole_number_beside_other_spellings():
    table = sd.io.Table.of({"y": ["1", "1.0", "1.00", "2"]}, "t", range(4))
    assert sd.io.read_labels(table, "y")[0].tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("fitted", ["float32", "float64"])
def test_rows_are_known_in_either_precision(fitted):
    model, single = fit(OLD.astype({"x": fitted})), OLD.astype({"x": "float32"})
    single.to_csv("old.csv", index=False)
    assert not any(map(model.update, [OLD, single, single.astype({"x": float}), "old.csv"]))


def test_a_last_row_that_is_in_a_group_is_no_total():
    def rated(table):
        rating = (table.x > 0).map({True: "Good", False: "Average"})
        return pd.concat([rating, table.iloc[:, 2:]], axis=1)

    assert fit(rated(OLD)).evaluate(rated(NEW[:9].assign(x=[1] * 8 + [-1]))).rows == 9


def test_a_total_is_neither_scored_nor_stored():
    model, clean = fit(label="pay", model="linear"), NEW.astype({"id": str})
    total = pd.DataFrame({"id": ["Total"], "club": NEW.club.sum(), "pay": NEW.pay.sum()})
    pd.concat([clean, total]).to_csv("new.csv", index=False)
    with pytest.warns(sd.SheafWarning, match="skipped 'Total'"):
        assert model.evaluate("new.csv").model.rmse == pytest.approx(
            model.evaluate(clean).model.rmse
        )
    model.update(clean)
    with pytest.warns(sd.SheafWarning, match="skipped 'Total'"):
        assert not model.update("new.csv")


def test_parquet_keeps_a_named_index_and_hides_an_unnamed_one():
    model = fit()
    NEW.drop(columns="id").set_axis(pd.RangeIndex(7, 67, name="id")).to_parquet("new.parquet")
    assert model.predict("new.parquet").node.astype(int).tolist() == list(range(7, 67))
    OLD.set_axis(pd.MultiIndex.from_arrays([OLD.side.values, OLD.index])).to_parquet("old.parquet")
    with pytest.warns(sd.SheafWarning, match="without a header"):
        again = fit("old.parquet", ignore=["pay", "tags"])
    assert np.allclose(chances(again, NEW), chances(model, NEW))


def test_a_far_date_survives_the_timestamps_of_spark():
    ends = [dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1)]
    table = pa.table({"node": ["a", "b"], "group": ["g", "g"], "end": pa.array(ends)})
    parquet.write_table(
        table, "m.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert sd.io.read("m.parquet").incidences.text("end").to_pylist() == [
        "9999-12-31",
        "2020-01-01",
    ]


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="This Arrow has no such types.")
@pytest.mark.parametrize("kind", ["uuid", "string_view", "json_"])
def test_arrows_newer_types_are_text(kind):
    ids = [uuid.UUID(int=club) for club in OLD.club]
    values = [each.bytes if kind == "uuid" else str(each) for each in ids]
    table = pa.Table.from_pandas(OLD.drop(columns="club"), preserve_index=False)
    table = table.append_column("club", pa.array(values, getattr(pa, kind)()))
    parquet.write_table(table, "old.parquet")
    model = fit(OLD.assign(club=list(map(str, ids))))
    assert not model.update("old.parquet")
    assert not model.update(table)


def test_a_batch_whose_lists_are_all_null_has_no_groups():
    model = fit(OLD.assign(desk=[[desk] for desk in OLD.desk]))
    table = pa.Table.from_pandas(NEW.drop(columns="desk"), preserve_index=False)
    parquet.write_table(
        table.append_column("desk", pa.nulls(60, pa.list_(pa.int64()))), "n.parquet"
    )
    assert np.allclose(chances(model, "n.parquet"), chances(model, NEW.assign(desk=None)))


def test_classes_may_be_as_large_as_uint64_holds():
    table = OLD.assign(side=np.where(OLD.club % 2, 2**63 + 1, 2**63).astype("uint64"))
    assert set(fit(table).predict(NEW).prediction) == {2**63, 2**63 + 1}


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_other_packing_than_gzip_is_named(pack):
    Path("old.csv").write_bytes(pack(OLD.to_csv(index=False).encode()))
    with pytest.raises(sd.DataError, match="Unpack it"):
        fit("old.csv", ignore=[])


def test_a_column_in_a_much_smaller_unit_is_reported():
    model = fit(OLD.assign(x=OLD.index % 101))
    with pytest.warns(sd.SheafWarning, match="'x' ranges from 0 to 0.59"):
        model.predict(NEW.assign(x=NEW.index.map("{}%".format)))


def test_one_odd_label_among_numbers_is_named():
    with pytest.warns(sd.SheafWarning, match=r"row 3, column 'pay': the label 1e\+09 is far"):
        fit(OLD.assign(pay=OLD.pay.mask(OLD.index == 3, 1e9)), "pay", "linear")
    with pytest.raises(sd.DataError, match=r"row 3, column 'pay': '41.2;43.0' is not a number"):
        fit(OLD.assign(pay=OLD.pay.astype(str).mask(OLD.index == 3, "41.2;43.0")), "pay", "linear")


def test_html_entities_split_neither_labels_nor_groups():
    def escaped(table):
        sides = table.side.replace("right", "R &amp; D")
        return table.assign(side=sides, club=table.club.map("{} &amp; Sons".format))

    model = fit(escaped(OLD))
    assert model.class_names == ("R &amp; D", "left")
    groups = model.explain(escaped(NEW), node=NEW.id[0]).hyperedges.hyperedge
    assert {*groups} == {f"club={NEW.club[0]} &amp; Sons", f"desk={NEW.desk[0]}"}


def test_roles_are_matched_as_categories_are():
    groups, nodes, _ = communities()
    groups["seat"] = np.where(groups.index % 5, "member", "chair")
    model = sd.fit(groups, nodes, label="side", role="seat", model="logistic")
    respelt = groups.assign(seat=groups.seat.str.title())
    assert np.allclose(model.predict(respelt, nodes).p_left, model.predict(groups, nodes).p_left)


@pytest.mark.filterwarnings("ignore:.*differs within a hyperedge")
def test_a_weight_that_was_a_feature_stays_one():
    groups, nodes, _ = communities()
    model = sd.fit(groups.assign(weight=groups.index % 3), nodes, label="side", model="logistic")
    nearly = groups.assign(weight=np.where(groups.index, 2, 2.0001))
    expected = model.predict(nearly, nodes).p_left
    assert np.allclose(model.predict(groups.assign(weight=2), nodes).p_left, expected, atol=1e-4)
    with pytest.warns(sd.SheafWarning, match="all 1 or missing"):
        model.predict(groups, nodes)


def test_memberships_take_their_split_from_their_hyperedges():
    groups, nodes, _ = communities()
    parts = pd.DataFrame({"id": groups.hyperedge.unique()})
    parts["split"] = ["train", "train", "test"] * 32
    votes = groups.assign(vote=np.where(groups.index % 2, "yes", "no"))
    report = sd.fit(votes, nodes, parts, label="vote", model="logistic").report
    assert (report.scheme, report.test_nodes) == ("column", 160)


def test_float32_coordinates_are_known_in_their_own_csv():
    table = OLD.assign(x=(40.7 + 0.01 * OLD.x).astype("float32"))
    table.to_csv("old.csv", index=False)
    assert not fit(table).update("old.csv")


def test_a_long_tail_of_old_dates_keeps_its_trend():
    ages = pd.to_timedelta([*np.arange(91) % 14, *range(100, 1000, 100)], "D")
    days = pd.Timestamp("2024-01-01") - ages
    table = sd.io.Table.of({"day": days}, "days", range(100))
    assert len(sd.io.Encoding.learn(table).apply(table)[-9:, 0].unique()) == 9
