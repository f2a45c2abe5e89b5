"""Lists, dates and numbers: the format is learnt from one column, and applied to each cell."""

import dataclasses
import datetime as dt

import numpy as np
import pandas as pd
import pytest

import sheafdgl as sd
from sheafdgl.io.dates import TimeFormat
from sheafdgl.io.lists import ListFormat
from sheafdgl.io.table import NumberFormat


def table(cells):
    return sd.io.Table.of({"x": cells}, "n.csv", range(2, len(cells) + 2))


def stored(kind, fitted):
    return kind.model_validate_json(kind.learn(table(fitted), "x").model_dump_json())


def lists(fitted, new):
    rows, names = stored(ListFormat, fitted).split(table(new), "x")
    return [names.filter(rows == row).to_pylist() for row in range(len(new))]


def times(fitted, new=None):
    return stored(TimeFormat, fitted).read(table(fitted if new is None else new), "x")


def numbers(fitted, new):
    return stored(NumberFormat, fitted).read(table(new), "x").tolist()


def days(*moments):
    return [
        (dt.datetime.fromisoformat(m) - dt.datetime(1970, 1, 1)) / dt.timedelta(1) for m in moments
    ]


LISTS = [["a", "b"], ["b"], ["c", "a", "b"], ["b", "c"]]


@pytest.mark.parametrize(
    "write",
    [
        *(mark.join for mark in (";", " | ", ", ")),
        str,
        lambda names: str(tuple(names)),
        lambda names: str(np.array(names)),
        lambda names: str(names).replace("'", '"'),
        lambda names: "{" + ",".join(names) + "}",
    ],
)
@pytest.mark.parametrize("odd", ["t1", "R&D", "['a, b']", "[]", "NULL"])
def test_lists_are_split_whatever_another_cell_holds(write, odd):
    cells = [*map(write, LISTS), odd]
    last = {"['a, b']": ["a, b"], "[]": [], "NULL": []}.get(odd, [odd])
    assert lists(cells[:-1], cells) == lists(cells, cells) == [*LISTS, last]


def test_the_separator_is_the_one_that_most_cells_use():
    cells = [*map(", ".join, LISTS), "R|D"]
    assert lists(cells, cells) == [*LISTS, ["R|D"]]
    people = ["Lee, A; Day, B", "Day, B", "Lee, A", "Orr, C"]
    assert lists(people, people[:2]) == [["Lee, A", "Day, B"], ["Day, B"]]


def test_a_column_of_single_names():
    fitted = ["1 High St, York", "2 Low Rd, Leeds", "(unknown)"]
    assert lists(fitted, [*fitted, "a;b", "7.0"]) == [
        *([cell] for cell in fitted),
        ["a", "b"],
        ["7"],
    ]


def test_quoted_names_keep_their_punctuation():
    names = ["d'e", 'say "x", y', "both ' and \"", "a;b", "back\\slash", "café"]
    assert lists(["a"], [str(names), pd.Series(names).to_json(orient="values")]) == [names] * 2


def test_na_is_a_name_only_among_codes():
    assert lists(["d1", "NA", "d2"], ["NA", "null", "None", "d1;N/A"]) == [[], [], [], ["d1"]]
    assert lists(["EU", "NA", "APAC"], ["NA", "NULL"]) == [["NA"], []]


MOMENTS = pd.date_range("2019-08-02 00:49", periods=70, freq="13h")


@pytest.mark.parametrize(
    "day",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"),
        *("%d.%m.%y", "%d-%m-%Y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%d%b%Y"),
    ],
)
@pytest.mark.parametrize("clock", [" %H:%M", "T%H:%M:%SZ", " %H:%M:%S UTC", ", %I:%M %p"])
def test_dates_with_and_without_a_time(day, clock):
    has_time = np.arange(len(MOMENTS)) % 3 > 0
    cells = np.where(has_time, MOMENTS.strftime(day + clock), MOMENTS.strftime(day)).tolist()
    typed = pd.Series(MOMENTS.where(has_time, MOMENTS.normalize()))
    assert times(cells).tolist() == times(typed).tolist() == days(*map(str, typed))
    assert times(cells, typed).tolist() == times(typed).tolist()
    assert times(cells, cells[:1]) == times(typed)[0]


@pytest.mark.parametrize(
    "cell",
    [
        "2019-08-22T18:49:00+02:00",
        "2019-08-22 16:49:00.000",
        "2019-08-22 4:49pm",
        "Thu Aug 22 16:49:00 +0000 2019",
        "August 22nd, 2019 at 12:49 PM EDT",
        "08/22/19 16:49",
        "8-22-19 18:49 GMT+2",
        "22.08.2019 16:49",
        pd.Timestamp("2019-08-22 18:49", tz="Europe/Paris"),
        dt.datetime(2019, 8, 22, 16, 49),
    ],
)
def test_a_date_with_one_reading_needs_no_format(cell):
    new = [dt.date(2019, 8, 1), cell, "2019-08-02 00:00", "9999-12-31"]
    expected = days("2019-08-01", "2019-08-22 16:49", "2019-08-02", "9999-12-31")
    assert times(pd.Series(MOMENTS), new).tolist() == expected
    assert times(pd.Series(MOMENTS), [cell]) == expected[1]


@pytest.mark.parametrize(
    ("fitted", "cell"),
    [
        ("2019-08-22", "03/02/2019"),
        ("08/22/2019", "22/08/2019"),
        ("2019-08-22", "2019-02-30"),
        ("2019-08-22", "2019-08-22 25:00"),
        ("2019-08-22", "5"),
    ],
)
def test_a_date_that_does_not_fit_names_its_row(fitted, cell):
    with pytest.raises(sd.DataError, match=f"row 3, column 'x': '{cell}' is not a date"):
        times([fitted], [fitted, cell])


def test_the_order_of_day_and_month_comes_from_the_whole_column():
    month = pd.date_range("2024-03-01 00:04", "2024-03-31", periods=9000).floor("min")
    assert np.array_equal(times(list(month.strftime("%d/%m/%Y %H:%M"))), times(pd.Series(month)))


def test_an_hour_needs_no_minutes():
    cells = ["2024-01-05 10", "Jan 5, 2024 12 AM", "2024-01-05 4pm"]
    assert times(cells).tolist() == days("2024-01-05 10:00", "2024-01-05", "2024-01-05 16:00")


def test_two_digit_years_may_come_first():
    dates = pd.date_range("2019-07-01", periods=60)
    with pytest.warns(sd.SheafWarning, match="read as %y/%m/%d"):
        assert np.array_equal(times(list(dates.strftime("%y-%m-%d"))), times(pd.Series(dates)))


def test_a_time_may_be_a_number_a_month_or_a_duration():
    assert times([3, 1], ["2", "10.5"]).tolist() == [2, 10.5]
    assert times(["2024-01", "2024-02"]).tolist() == days("2024-01-01", "2024-02-01")
    assert times(["12h", "2 days"]).tolist() == [43_200, 172_800]
    with pytest.raises(sd.DataError, match="row 3, column 'x': '2024-01-01' is not a number"):
        times([3, 1], ["2", "2024-01-01"])


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (["1.234,5", "7"], ["1.250", "2,5"], [1250, 2.5]),
        (["1.234,5", "7"], [1.25, 2.375], [1.25, 2.375]),
        (["1.234,5", "7"], [2.375, "1.250"], [2.375, 1250]),
        (["$1,234.50", "7"], ["1,250", "1.250"], [1250, 1.25]),
        ([1.5, 2.0], ["1.250", "$1,234.50"], [1.25, 1234.5]),
        ([1.5, 2.0], ["1,250", "2,5"], [1.25, 2.5]),
        (["1,5", "2"], ["1.250", "2.5"], [1.25, 2.5]),
    ],
)
def test_numbers_are_read_with_the_marks_of_the_fit(fitted, new, expected):
    assert numbers(fitted, new) == expected


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["1.250", "2.375"], ["1.250", "1,5"]),
        (["1.234,5", "7"], ["1.250", "1.5"]),
        ([1.5, 2.0], ["7", "1,250"]),
        ([1, 2], ["2.5", "1,250"]),
    ],
)
def test_a_number_with_other_marks_names_its_row(fitted, new):
    with pytest.raises(sd.DataError, match=f"row 3, column 'x': '{new[1]}'.*decimal="):
        numbers(fitted, new)


def test_whole_numbers_settle_no_mark_for_a_file_with_semicolons():
    new = dataclasses.replace(table(["850", "1.250"]), semicolons=True)
    with pytest.raises(sd.DataError, match=r"row 3.*two readings.*decimal="):
        stored(NumberFormat, [850.0, 1250.0, None]).read(new, "x")


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series(pd.to_timedelta([90, 5400, 694_800, -3600], unit="s")),
        [dt.timedelta(seconds=seconds) for seconds in (90, 5400, 694_800, -3600)],
        ["0 days 00:01:30", "0 days 01:30:00", "8 days 01:00:00", "-1 days +23:00:00"],
        ["0:01:30", "1:30:00", "8 days, 1:00:00", "-1 day, 23:00:00"],
        ["1:30", "90:00", "193:00:00", "-1:00:00"],
        ["00:01:30", "01:30", "193:00", "-01:00"],
        ["90 secs", "1h 30m", "1 week 1d 1 hour", "-60 mins"],
        ["PT1M30S", "PT1H30M", "P8DT1H", "-PT1H"],
    ],
)
def test_durations_are_seconds(cells):
    assert numbers(cells, cells) == [90, 5400, 694_800, -3600]
    assert numbers(cells, [dt.timedelta(hours=-1), "2 min"]) == [-3600, 120]
    with pytest.raises(sd.DataError, match="row 2, column 'x': '5' is not a duration"):
        numbers(cells, ["5"])


def test_a_zone_beside_its_offset_counts_once():
    written = ["2019-08-22 10:00 EDT-0400", "2019-08-22 10:00 EDT", "2019-08-22 16:00 GMT+02:00"]
    assert times(written).tolist() == pytest.approx(days("2019-08-22T14") * 3, abs=1e-6)


def test_days_that_may_start_with_their_year_are_reported():
    with pytest.warns(sd.SheafWarning, match="cannot be told apart"):
        times([f"19-08-{day:02}" for day in range(1, 21)])


@pytest.mark.filterwarnings("ignore:.*encoded")
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2019-08", "2019-12", "2020-01"], "date"),
        (["Aug 2019", "December 2019", "Jan-2020"], "date"),
        (["2009-10", "2010-11", "2011-12"], "categorical"),
        (["Marathon 2019", "Junior 2020", "Mayor 2020"], "categorical"),
    ],
)
def test_months_are_dates_and_seasons_are_not(cells, kind):
    encoding = sd.io.Encoding.learn(table(cells))
    assert encoding.columns[0].kind == kind
    assert len(encoding.apply(table(cells)).unique(dim=0)) == 3


def test_iso_durations_may_have_any_number_of_digits():
    written = ["PT100M", "P1DT2H0.5S", "PT3600S", "P2W", "-P1DT1H", "500ms"]
    assert numbers(written, written) == [6000, 93600.5, 3600, 1209600, -90000, 0.5]


def test_the_end_of_a_day_leaves_the_other_cells_in_hours():
    assert numbers(["12:00", "08:30", "24:00"], ["12:00"]) == [43200]


def test_plans_of_weeks_and_months_are_no_durations():
    assert NumberFormat.learn(table(["1d", "1w", "1m", "3m"]), "x") is None


def test_an_empty_set_lists_nothing():
    assert lists(["{'a', 'b'}", "{'b'}", "set()"], ["set()", "{'a'}"]) == [[], ["a"]]
