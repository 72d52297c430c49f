from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo.timing import assemble_panels

RULES = irt.Blueprint(
    content={"topic": {"a": (4, 6), "b": (4, 6)}},
    item_sets="passage",
    set_count=(1, 2),
    required=[150],
    enemies=[range(60, 100)],
)


@pytest.fixture(scope="module")
def bank():
    """Harder items take longer, so that paths would differ if time were ignored."""
    rng = np.random.default_rng(1)
    difficulty = rng.normal(size=150)
    items = pd.DataFrame(
        {
            "discrimination": rng.uniform(0.8, 2, 150),
            "difficulty": difficulty,
            "time_intensity": 4 + 0.2 * difficulty + rng.normal(0, 0.25, 150),
            "time_discrimination": rng.uniform(1.5, 2.5, 150),
            "topic": np.resize(list("abc"), 150),
            "passage": np.where(np.arange(150) < 40, np.arange(150) // 2, np.nan),
        }
    )
    return irt.ItemBank.from_frame(items, response=irt.Logistic(), population_speed_sd=0.25)


@pytest.fixture(scope="module")
def panels(bank):
    return assemble_panels(bank, length=15, panels=2, blueprint=RULES, tolerance=0.03)


def test_every_path_meets_the_blueprint_and_takes_equally_long(bank, panels):
    moments = []
    for panel, path in panels.paths.index:
        items = panels.form(path, panel).items
        assert (len(items), RULES.violations(bank, items.index)) == (15, [])
        law = stats.lognorm(1 / items["time_discrimination"], scale=np.exp(items["time_intensity"]))
        moments.append([law.mean().sum(), law.var().sum()])
    assert len(moments) == 8
    assert (np.max(moments, axis=0) / np.min(moments, axis=0) <= 1.03 / 0.97).all()
    assert panels.items.index.get_level_values("item").drop(150).is_unique
    assert (panels.items.groupby(["panel", "module", "passage"]).size() == 2).all()
    difficulty = panels.items.groupby("module")["difficulty"].mean()
    assert difficulty[["2B", "3B"]].min() > difficulty[["1A", "2A", "3A"]].max()


def test_simulated_persons_take_the_paths_as_stated(panels):
    rng, size = np.random.default_rng(2), 40_000
    persons = pd.DataFrame({"ability": rng.standard_normal(size), "path": "1A", "score": 0})
    for _ in range(2):
        for path, takers in persons.groupby("path"):
            a, b = (
                panels.form(path[-2:], 2).items[[name]].to_numpy()
                for name in ("discrimination", "difficulty")
            )
            chance = stats.logistic.cdf(a * (takers["ability"].to_numpy() - b))
            persons.loc[takers.index, "score"] += (rng.random(chance.shape) < chance).sum(axis=0)
        for (path, score), takers in persons.groupby(["path", "score"]):
            following = panels.route(path, score, 2)
            persons.loc[takers.index, "path"] = f"{path}-{following}"
            above = takers["ability"].mean() - 0.5  # midway between the modules
            assert abs(above) < 4 * takers["ability"].sem() or (above > 0) == following.endswith("B")
    for path, takers in persons.groupby("path"):
        stated = panels.paths.loc[2, path]
        assert len(takers) / size == pytest.approx(stated["share"], abs=3 * 0.5 / size**0.5)
        assert takers["ability"].mean() == pytest.approx(stated["ability"], abs=4 * takers["ability"].sem())
        assert panels.route(path, 9, 2) is None
    with pytest.raises(irt.DataError, match="from 0 to 5, not 6"):
        panels.route("1A", 6)


def test_modules_are_nearly_as_informative_as_the_best_there_are(bank):
    items = bank.items.iloc[:12, :3].drop(columns="time_intensity", errors="ignore")
    small = irt.ItemBank.from_frame(items, response=irt.Logistic())
    gains = small.item_information([0, -1, 1]).to_numpy().T
    pairs = list(combinations(range(12), 2))
    sums = gains[:, pairs].sum(axis=2)
    apart = np.array([[not {*one} & {*other} for other in pairs] for one in pairs])
    totals = sums[0, :, None, None] + sums[1, :, None] + sums[2]
    best = totals[apart[:, :, None] & apart[:, None] & apart].max()
    found = assemble_panels(small, [[0], [-1, 1]], length=4)
    assert 0.9 * best <= found.modules["information"].sum() <= best + 1e-9


def test_scores_are_routed_in_the_users_codes():
    model = irt.Model(response=irt.Graded(), time=None)
    items = pd.DataFrame(
        {"discrimination": 1.5, "threshold_1": np.linspace(-2, 1, 12), "threshold_2": np.linspace(-1, 2, 12)}
    )
    bank = irt.ItemBank.from_frame(items, response=model.response, lowest_code=1)
    routing = assemble_panels(bank, [1, 2], length=[3, 2]).routing
    assert [score for row in routing.itertuples() for score in range(row.least, row.most + 1)] == [
        *range(3, 10)
    ]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"stages": [2, 2]}, "first stage of one module"),
        ({"stages": [0.0, 1.0]}, "a count of 1 to 26 modules, or a list"),
        ({"stages": [1, 9, 9, 9]}, "at most 200 paths"),
        ({"length": [5, 5]}, "each of the 3 stages"),
        ({"length": 120}, "no item in more than one module"),
        ({"max_mean_time": 30}, "a mean time of at most 30"),
    ],
)
def test_an_impossible_design_is_explained(bank, request_, message):
    with pytest.raises(ValueError, match=message):
        assemble_panels(bank, **{"length": 15} | request_)
