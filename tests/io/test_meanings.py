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
