"""With times, a row sees only what was known before it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sheafdgl as sd
from sheafdgl.tabular.members import Members
from tests.tabular.clubs import NEW, OLD, quiet
from tests.tabular.clubs import fit as fit_clubs

pytestmark = quiet
FLOORS = "logistic", "extra-trees", "boosted-trees"
TEAMS = {"team": ["home", "away"], "cup": "cup"}


def games(size=500, teams=20, seed=0):
    """Three games a day. The stronger team mostly wins, wherever it plays."""
    random = np.random.default_rng(seed)
    strength, home = 2 * random.normal(size=teams), random.integers(teams, size=size)
    away = (home + random.integers(1, teams, size=size)) % teams
    wins = strength[home] - strength[away] + random.logistic(size=size) > 0
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(size) // 3, "D")
    table = {"id": range(size), "day": days, "home": home, "away": away}
    table |= {"cup": random.integers(4, size=size), "x": random.normal(size=size)}
    return pd.DataFrame(table).assign(result=np.where(wins, "win", "loss"))


GAMES = games()
PAST, NEXT = GAMES[:420], GAMES[420:].reset_index(drop=True)


def fit(table=PAST, model="logistic", **options):
    quick = {} if model in FLOORS else {"epochs": 2}
    usual = {"groups": TEAMS, "label": "result", "time": "day", "model": model}
    return sd.fit(table, **usual | quick | options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return fit().save(tmp_path_factory.mktemp("games") / "model")


@pytest.mark.parametrize("name", [*FLOORS, "mlp", "hypergnn", "sheaf-hypergnn", "sheaf-ed-hnn"])
def test_later_rows_and_their_labels_change_no_earlier_prediction(name):
    folder, random = fit(model=name).save("model"), np.random.default_rng(0)
    earlier, later = NEXT[:31], NEXT[31:]  # the first of the later rows shares a day with one

    def answers(later):
        model = sd.load_model(folder)
        in_one_call = model.predict(pd.concat([later, earlier])).p_win[len(later) :]
        model.update(pd.concat([later, earlier]))
        return np.append(in_one_call, model.predict(pd.concat([PAST[-9:], earlier])).p_win)

    expected = answers(later)
    changed = later.assign(**{c: random.permutation(later[c]) for c in ("home", "x", "result")})
    added = pd.concat([later, later.assign(id=later.id + 1000, away=99)])
    for other in (changed, added, later[:0]):
        assert answers(other) == pytest.approx(expected, abs=1e-5)
    assert expected[:31] != pytest.approx(expected[-31:], abs=1e-3)  # earlier labels do count


def test_a_hypergraph_in_its_own_file_sees_only_earlier_nodes():
    nodes = GAMES[["id", "day", "x", "result"]]
    groups = GAMES.melt("id", ["home", "away"], "role", "hyperedge").rename(columns={"id": "node"})
    options = {"label": "result", "time": "day", "role": "role", "epochs": 2, "budget": 1000}
    model = sd.fit(groups[groups.node < 420], nodes[:420], **options)
    whole = model.predict(groups, nodes).p_win[:450]
    assert model.predict(groups[groups.node < 450], nodes[:450]).p_win.tolist() == pytest.approx(
        whole.tolist(), abs=1e-5
    )


@pytest.mark.filterwarnings("ignore:.*come without labels")
def test_one_file_gives_the_answers_of_one_row_at_a_time_with_the_same_history(saved):
    model, rows = sd.load_model(saved), NEXT[:12].drop(columns="result")
    expected = model.predict(rows).p_win
    for k in range(len(rows)):
        assert model.predict(rows[k : k + 1]).p_win[0] == pytest.approx(expected[k], abs=1e-5)
        model.update(rows[k : k + 1])


@pytest.mark.parametrize("name", ["boosted-trees", "sheaf-hypergnn"])
@pytest.mark.parametrize("clue", ["a later order", "the next order's column"])
def test_coin_tosses_that_only_the_future_tells_score_at_chance(name, clue):
    random = np.random.default_rng(0)
    counts = random.geometric(0.5, 1500) if clue == "a later order" else np.full(1000, 3)
    orders = pd.DataFrame({"customer": np.arange(len(counts)).repeat(counts)})
    orders["day"] = random.uniform(0, 1000, len(counts)).repeat(counts) + orders.index / 1000
    orders["again"] = orders.duplicated("customer", keep="last")
    if clue != "a later order":
        orders["again"] = random.random(len(orders)) < 0.5
        orders["before"] = orders.groupby("customer").again.shift(fill_value=False)
    options = {"groups": "customer", "label": "again"} | ({} if name in FLOORS else {"epochs": 6})
    report = fit(orders, name, **options).report
    assert max(report.model.auroc, report.if_labels_arrive.auroc) < 0.58


@pytest.mark.parametrize("delay", ["7d", pd.Timedelta(hours=168)])
def test_a_label_counts_only_once_its_delay_has_passed(delay):
    folder, game = fit(label_delay=delay).save("model"), NEXT[:1]
    days = game.day[0] + pd.to_timedelta([6, 7], "D")
    rows = pd.concat([game.assign(id=1000 + k, day=day) for k, day in enumerate(days)])
    chances = []
    for result in ("win", "loss"):
        (model := sd.load_model(folder)).update(game.assign(result=result))
        chances.append(model.predict(rows).p_win)
    assert chances[0][0] == chances[1][0]
    assert chances[0][1] > chances[1][1]
    assert model.report.train_nodes + model.report.valid_nodes == 420 - 63 - 6 * 3


def test_the_score_is_higher_if_labels_keep_arriving_for_groups_that_are_new():
    table = OLD.assign(x=OLD.desk, day=OLD.club + OLD.id / 1000)
    report = fit_clubs(table, time="day", ignore=["pay", "tags", "day"]).report
    assert report.model.auroc < 0.8 < 0.9 < report.if_labels_arrive.auroc
    assert all(words in str(report) for words in ("on a later batch", "if labels keep arriving"))


def test_the_time_is_a_feature():
    table = GAMES.assign(result=GAMES.day.dt.weekday > 4)
    assert fit(table, "boosted-trees").report.model.accuracy > 0.95


@pytest.mark.parametrize("time", ["day", None])
def test_a_team_learns_from_its_games_in_either_role(time):
    table = games(2500, teams=150)
    losses = [
        fit(table[:1200], groups=groups, time=time, ignore="day").evaluate(table[1200:]).model
        for groups in (TEAMS, ["home", "away", "cup"])
    ]
    assert losses[0].log_loss < losses[1].log_loss - 0.02


def test_a_blank_or_unseen_opponent_is_an_average_one(saved):
    model, wins = sd.load_model(saved), (PAST.result == "win").groupby(PAST.home).mean()
    for away in (None, 999):
        rows = NEXT[:2].assign(home=[wins.idxmin(), wins.idxmax()], away=away)
        weakest, strongest = model.predict(rows).p_win
        assert weakest < 0.25 < 0.75 < strongest


def test_an_explanation_has_the_rows_own_columns_and_earlier_members():
    model, game = fit(model="sheaf-hypergnn"), NEXT.iloc[0]
    why = model.explain(NEXT, node=game.id)
    assert why.probability == pytest.approx(model.predict(NEXT)[f"p_{why.prediction}"][0], abs=1e-5)
    assert set(why.columns.column) == {"day", "x"}
    assert set(why.hyperedges.hyperedge) == {
        f"team={game.home}",
        f"team={game.away}",
        f"cup={game.cup}",
    }
    assert why.hyperedges.agreement.notna().all()
    assert why.neighbours.neighbour.astype(int).max() < game.id
    with pytest.warns(sd.SheafWarning, match="imputed"):
        blank = model.predict(NEXT[:1].assign(x=None))[f"p_{why.prediction}"][0]
    assert why.columns.set_index("column").probability_without.x == pytest.approx(blank, abs=1e-5)


@pytest.mark.parametrize("ids", [["id"], []])
def test_the_same_rows_twice_change_nothing_and_labels_can_follow_their_rows(cli, ids):
    past, new = (t[[*ids, *GAMES.columns[1:]]] for t in (PAST, pd.concat([NEXT[:40], NEXT[:1]])))
    new = new[:40] if ids else new  # without ids, the same game twice on one day is two games
    model, later = fit(past, out="model"), NEXT[40:]
    before = model.predict(later)
    new.drop(columns="result").to_csv("rows.csv", index=False)
    new.to_csv("labels.csv", index=False)
    for name in ("rows.csv", "labels.csv"):
        assert "Updated" in cli("update", "model", name).stderr
    files = {path: path.read_bytes() for path in Path("model").iterdir()}
    for name in ("rows.csv", "labels.csv"):
        assert "already" in cli("update", "model", name).stderr
    Path("bad.csv").write_text(Path("labels.csv").read_text().replace("2020-05-25", "soon"))
    assert cli("update", "model", "bad.csv").exit_code == 2
    assert {path: path.read_bytes() for path in Path("model").iterdir()} == files

    assert model.update(new)
    assert not model.predict(later).equals(before)
    assert np.allclose(sd.load_model("model").predict(later).p_win, model.predict(later).p_win)


def test_a_model_without_times_learns_a_new_group_from_an_update():
    model, club = fit_clubs(), NEW.assign(club=99, x=0.5)
    model.update(club[:50].assign(side="left"))
    assert model.predict(club[50:]).p_left.min() > 0.8
    with pytest.raises(sd.DataError, match="need ids"):
        fit_clubs(OLD[["club", "side"]], groups="club").update(NEW[["club", "side"]])


def test_sums_over_earlier_members_follow_their_definition(saved):
    predictor, random = sd.load_model(saved)._fitted, np.random.default_rng(0)
    members, rates = Members(predictor.rows, predictor.summaries.kinds), np.array([0, 0.1])
    values, asked = random.normal(size=(len(members.sorted), 2)), random.permutation(1260)[:200]
    before = members.times - random.integers(20, size=420)
    found = members.sums(values, asked, before, rates)
    times, groups = members.times[members.node[members.sorted]], members.hyperedge[members.sorted]
    for sums, row, group in zip(found, members.node[asked], members.hyperedge[asked], strict=True):
        weights = np.exp(-rates[:, None] * (members.times[row] - times).clip(0))
        assert np.allclose(
            sums, weights * (groups == group) * (times < before[row]) @ values, atol=1e-5
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_delay": "soon"}, "must be a duration such as 30d"),
        ({"label_delay": 30}, "must be a duration such as 30d"),
        ({"label_delay": "-3d"}, "not negative"),
        ({"label_delay": "3d", "time": "x"}, "must be a number"),
        ({"label_delay": "3d", "time": None}, "needs `time=`"),
        ({"label_delay": "900d"}, "too few labels are known"),
        ({"positions": True}, "from the future"),
        ({"groups": ["team=home,awey"]}, "Did you mean 'away'"),
        ({"groups": ["team=home,away", "home"]}, "names a column twice"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(sd.SheafError, match=message):
        fit(**options)


def test_predict_needs_the_time_and_takes_no_together(saved):
    with pytest.raises(sd.DataError, match="'day'"):
        sd.load_model(saved).predict(NEXT.drop(columns="day"))
    with pytest.raises(sd.ConfigError, match="without times"):
        sd.load_model(saved).predict(NEXT, together=True)


def test_without_drift_the_printed_score_is_that_of_later_days_one_at_a_time():
    random = np.random.default_rng(0)
    shop = random.integers(150, size=5000)
    odds = np.exp(random.normal(size=150))[shop]
    rows = pd.DataFrame({"id": range(5000), "shop": shop, "day": np.arange(5000) // 100})
    rows["sold"] = (random.random(5000) < odds / (1 + odds)).astype(int)
    model, losses = (
        sd.fit(rows[:4000], groups=["shop"], label="sold", time="day", model="logistic"),
        [],
    )
    for _, day in rows[4000:].groupby("day"):
        chance = model.predict(day).p_1.to_numpy()
        losses += list(-np.log(np.where(day.sold, chance, 1 - chance)))
        model.update(day)
    error = np.std(losses) * np.sqrt(1 / len(losses) + 1 / model.report.test_nodes)
    assert model.report.if_labels_arrive["log-loss"] == pytest.approx(
        np.mean(losses), abs=2 * error
    )


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01"])
def test_one_placeholder_date_does_not_stretch_the_history(placeholder):
    table = games()

    def chances(first):
        days = table.day.mask(table.index == 0, pd.Timestamp(first))
        options = {"groups": TEAMS, "label": "result", "time": "day", "model": "logistic"}
        return sd.fit(table.assign(day=days)[:450], **options).predict(table[450:]).p_win

    assert np.allclose(chances(placeholder), chances("2020-01-01"), atol=0.05)


def test_days_that_are_written_as_digits_are_dates_or_an_error():
    table = games()
    options = {"groups": TEAMS, "label": "result", "time": "day", "model": "logistic"}

    def score(form, delay="30d"):
        written = table.assign(day=table.day.dt.strftime(form))
        return sd.fit(written, label_delay=delay, ignore="day", **options).report.model.log_loss

    assert score("%Y%m%d") == score("%Y-%m-%d")
    for form in ("%d%m%Y", "%m%d%Y", "%m.%Y"):
        with pytest.raises(sd.DataError, match="not in order of time"):
            score(form)
    with pytest.raises(sd.ConfigError, match="a duration such as 30d"):
        score("%Y-%m-%d", "P1M")
