import datetime as dt

import numpy as np
import pandas as pd
import pytest

import sheafdgl as sd

Encoding = sd.io.Encoding
AGES = list(range(18, 78))
quiet = pytest.mark.filterwarnings("ignore:.*encoded")


def table(**columns):
    rows = len(next(iter(columns.values())))
    return sd.io.Table.of(columns, "n.csv", range(2, rows + 2))


def encode(fitted, new=None):
    return Encoding.learn(table(x=fitted)).apply(table(x=fitted if new is None else new)).to_dense()


@pytest.mark.parametrize("rows", [400, 12_000])
def test_nearly_unique_names_are_left_out(rows):
    names = ["Ann Lee 1", *(f"Ann Lee {k}" for k in range(1, rows))]
    with pytest.warns(sd.SheafWarning, match="left out 'x'.*nearly all different"):
        assert encode(names).shape == (rows, 0)


@quiet
@pytest.mark.parametrize(
    "pattern", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]
)
def test_dates_become_a_trend_and_calendar_parts(pattern):
    days = pd.date_range("2024-01-01", periods=60)
    features = encode(pd.Series(days.strftime(pattern) if pattern else days))
    assert np.allclose(features[:, 0], np.linspace(-1.5, 1.5, 60), atol=1e-6)
    week = features[:, [2, 5]]
    assert np.allclose(week[7:], week[:-7], atol=1e-5)
    assert len(week.round(decimals=3).unique(dim=0)) == 7


@quiet
def test_new_dates_are_read_in_the_order_of_the_fit():
    fitted = ["01/02/2024", "28/02/2024"]
    assert encode(fitted, ["03/02/2024"]).equal(encode(fitted, ["2024-02-03"]))
    with pytest.warns(sd.SheafWarning, match="days and months cannot be told apart"):
        encode(["01/02/2024", "03/02/2024"])
    with pytest.raises(sd.DataError, match=r"row 4, column 'x': 'soon' is not a date"):
        encode([*fitted, "soon"])


def test_sentences_become_words():
    notes = [f"the parcel {k} was {'late' if k % 2 else 'fine'} today" for k in range(100, 140)]
    with pytest.warns(sd.SheafWarning, match="'x' as words"):
        assert encode(notes, ["Late again", "", "fine"]).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_an_outlier_is_named_and_leaves_the_scale_alone():
    with pytest.warns(sd.SheafWarning, match=r"row 62, column 'x': 1e\+30 is far outside"):
        assert encode([*AGES, 1e30]).equal(encode([*AGES, 77]))


def test_a_column_that_changed_its_meaning_is_named_with_both_ranges():
    with pytest.warns(sd.SheafWarning, match="'x' ranges from 1950 to 1990.*fitted on 18 to 77"):
        encode(AGES, [1950, 1990])
    assert encode(AGES, [85]).item() > encode(AGES, [77]).item()


@quiet
@pytest.mark.parametrize(
    ("fitted", "same", "respelt"),
    [
        (["10001", "a", "b"], ["10001"], ["10001.0"]),
        (["10001.0", "a", "b"], ["10001.0"], ["10001"]),
        (["east", "west"], ["east"], ["East"]),
        (["caf\xe9", "tea"], ["caf\xe9"], ["cafe\u0301"]),
        (["True", "False"], ["True", "False"], ["1.0", "0.0"]),
        (["True", "0.0", "1.0"], ["True", "False"], ["1", "0"]),
        (["1.0", "0.0"], ["1", "0"], ["True", "False"]),
    ],
)
def test_another_spelling_is_the_same_category(fitted, same, respelt):
    assert encode(fitted, respelt).equal(encode(fitted, same))
    assert encode(fitted, same).any()


@pytest.mark.filterwarnings("ignore:.*(encoded|count as different)")
def test_case_is_not_guessed_where_it_tells_categories_apart():
    with pytest.warns(sd.SheafWarning, match="unseen categories.*'EAST'"):
        assert encode(["east", "East"], ["EAST", "east"]).tolist() == [[0, 0], [0, 1]]


def test_labels_1_and_1_point_0_are_one_class():
    labels, names = sd.io.read_labels(table(y=["1", "1.0", "0", ""]), "y")
    assert (labels.tolist(), names) == ([1, 1, 0, -1], ("0", "1"))


@quiet
@pytest.mark.parametrize(
    "cells",
    [["F", "N"], ["T", "Y", "N"], ["T", "N"], ["Y", "N", "F"], ["N", "Y", "0"], ["no", "f"]],
)
def test_letters_that_are_not_opposites_are_categories(cells):
    features = encode(cells)
    assert features.shape == (len(cells), len(cells))
    assert len(features.unique(dim=0)) == len(cells)


@quiet
@pytest.mark.parametrize("cells", [["Y", "n"], ["t", "F"], ["yes", "FALSE"], [True, False]])
def test_opposites_are_true_and_false(cells):
    assert encode(cells, [*cells, True, "0"]).flatten().tolist() == [1, 0, 1, 0]


@pytest.mark.filterwarnings("ignore:.*(encoded|imputed)")
def test_a_tick_or_a_blank_are_told_apart():
    assert encode(["Y", "", "Y"]).flatten().tolist() == [1, 0, 1]


@pytest.mark.filterwarnings("ignore:.*(encoded|imputed)")
@pytest.mark.parametrize("cells", [["yes", "no"], ["red", "teal"], ["2024-01-01", "2024-01-05"]])
@pytest.mark.parametrize("word", ["NULL", "NA", "n/a", "\\N"])
def test_a_word_for_no_value_is_a_blank(cells, word):
    assert encode([*cells, word]).equal(encode([*cells, None]))
    assert encode(cells, [word]).equal(encode(cells, [None]))


@quiet
@pytest.mark.parametrize("cells", [["EU", "NA", "APAC"], ["none", "some", "all"]])
def test_such_a_word_may_be_a_category(cells):
    assert encode(cells).sum(0).tolist() == [1, 1, 1]


@quiet
@pytest.mark.parametrize("other", ['"1,2"', "0.5", '"1.234,5"'])
def test_another_column_does_not_change_the_decimal_mark(tmp_path, other):
    path = tmp_path / "n.csv"
    path.write_text(f"id,price,other\n0,1.250,{other}\n1,2.375,{other}\n")
    nodes = sd.io.read(sd.Hypergraph.from_hyperedges([[0, 1]]), path).nodes
    assert Encoding.learn(nodes).columns[0].center == pytest.approx((1.25 + 2.375) / 2)


def test_semicolons_go_with_decimal_commas(tmp_path):
    path = tmp_path / "n.csv"
    path.write_text("id;x\n0;1,250\n1;2,375\n")
    nodes = sd.io.read(sd.Hypergraph.from_hyperedges([[0, 1]]), path).nodes
    for fitted in (nodes, table(x=[1.25, 2.375])):
        assert Encoding.learn(fitted).apply(nodes).flatten().tolist() == [-1, 1]


def test_points_that_may_separate_thousands_are_reported():
    with pytest.warns(sd.SheafWarning, match="'x'.*read as fractions.*decimal="):
        encode(["850", "1.250", "12.375"] * 4)
    encode(["850", "1.25", "12.375"] * 4)


@quiet
@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11", "2.1.12"], ["2019-10", "2019-13"]])
def test_versions_and_codes_are_not_dates(cells):
    assert Encoding.learn(table(x=cells)).columns[0].kind == "categorical"


@quiet
@pytest.mark.parametrize(
    ("odd", "times"), [("9999-12-31", 1), ("9999-12-31", 40), ("0001-01-01", 1), ("2099-12-31", 1)]
)
@pytest.mark.parametrize("typed", [False, True])
def test_a_date_that_means_never_leaves_the_trend_alone(odd, times, typed):
    days = [*pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d"), *[odd] * times]
    days = list(map(dt.date.fromisoformat, days)) if typed else days
    features = encode(days)
    assert features[:60].equal(encode(days[:60]))
    assert features[-1, 0] == (1.5 if odd > "2024" else -1.5)


@pytest.mark.parametrize("write", [lambda d: d, str, pd.Timedelta.isoformat])
def test_durations_are_numbers(write):
    cells = [write(pd.Timedelta(hours=age)) for age in AGES]
    assert np.allclose(encode(cells), encode(AGES), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*(far outside|ranges from)")
@pytest.mark.parametrize("outliers", [[], [1e30], [-1e30], [-1e9, 1e9]])
@pytest.mark.parametrize("zeros", [0, 900])
def test_a_larger_number_never_encodes_as_a_smaller_one(outliers, zeros):
    staff = [*np.random.default_rng(0).lognormal(3, 1.5, 300), *outliers, *[0] * zeros]
    sizes = np.geomspace(1e-2, 1e35, 2000)
    assert (encode(staff, np.r_[-sizes[::-1], 0, sizes]).flatten().diff() >= 0).all()


def test_a_label_is_read_as_at_the_fit():
    rent = sd.Numbers.learn(table(y=["1.234,50", "900"]), "y")
    assert rent.read(table(y=["1.250", "900"])).tolist() == [1250, 900]
    with pytest.raises(sd.DataError, match="row 3, column 'y'"):
        rent.read(table(y=["1.250", "2.5"]))
    tags = sd.Tags.learn(table(y=["['a', 'b']", "['c']", "NULL"]), "y")
    labels = tags.read(table(y=["['a', 'b']", "C", "[]", "NULL"]))
    assert np.array_equal(labels, [[1, 1, 0], [0, 0, 1], [0, 0, 0], [np.nan] * 3], equal_nan=True)
