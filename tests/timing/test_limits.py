from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo import timing

RISKS = [0.05, 0.01, 0.001]


@dataclass(frozen=True, kw_only=True)
class UndeclaredScaling(irt.Lognormal):
    """Lognormal times that take the route of the families in which speed does not scale time."""

    @property
    def speed_scales_time(self):
        return False


def bank_of(alpha, beta, sd=0.3, **conventions):
    items = pd.DataFrame({"time_discrimination": alpha, "time_intensity": beta})
    return irt.ItemBank.from_frame(items, population_speed_sd=sd, **conventions)


def assert_share(hits, risk):
    assert hits.mean() == pytest.approx(risk, abs=3.5 * np.sqrt(risk * (1 - risk) / len(hits)))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.floats(0.5, 10), st.floats(-2, 8), st.floats(0.05, 1), st.sampled_from([0.9, 0.5, 0.05, 1e-3, 1e-5])
)
def test_one_item_is_lognormal(alpha, beta, sd, risk):
    bank = bank_of([alpha], [beta], sd, population_speed_mean=0.2)
    expected = stats.lognorm(np.hypot(1 / alpha, sd), scale=np.exp(beta - 0.2)).isf(risk)
    assert timing.time_limit(bank, risk) == pytest.approx(expected, rel=2e-3)
    assert timing.time_risk(bank, expected) == pytest.approx(risk, rel=5e-3)


@pytest.mark.parametrize("speed", [None, -0.4])
def test_risks_match_simulation_with_uneven_items(speed):
    rng, alpha, size = np.random.default_rng(1), np.linspace(0.8, 2.5, 20), 400_000
    speeds = rng.normal(0, 0.3, size) if speed is None else speed
    total = sum(np.exp(3.5 - speeds + rng.standard_normal(size) / a) for a in alpha)
    for risk, limit in timing.total_time(bank_of(alpha, 3.5), RISKS, speed=speed)["seconds"].items():
        assert_share(total > limit, risk)


@pytest.mark.parametrize("speed", [None, 0.3])
def test_convolving_at_each_speed_agrees_with_scaling(speed):
    alpha, beta = [1.0, 2.0, 3.0], [3.0, 4.0, 3.5]
    general = timing.total_time(bank_of(alpha, beta, time=UndeclaredScaling()), speed=speed)
    pd.testing.assert_frame_equal(general, timing.total_time(bank_of(alpha, beta), speed=speed), rtol=1e-4)


def test_a_long_test_has_the_moments_of_its_items():
    alpha = np.linspace(2, 4, 400)
    law = stats.lognorm(1 / alpha, scale=30)
    low, median, high = timing.total_time(bank_of(alpha, np.log(30)), stats.norm.sf([-1, 0, 1]), speed=0)[
        "seconds"
    ]
    assert median == pytest.approx(law.mean().sum(), rel=5e-4)
    assert (high - low) / 2 == pytest.approx(np.sqrt(law.var().sum()), rel=2e-3)


def test_personal_risks_are_calibrated():
    model, population = irt.Model(response=None), {"population_speed_sd": 0.3}
    data, truth = model.simulate(20_000, 15, seed=2, **population)
    bank = irt.ItemBank.from_frame(truth.items, **population)
    practice, form = bank.labels[:5], bank.labels[5:]
    limit = timing.time_limit(bank, 0.2, items=form)
    seen = data.subset(items=practice)

    risk = timing.person_risk(bank, seen.subset(cells=seen.person > 0), limit, items=form)["risk"]

    assert risk.iloc[0] == pytest.approx(0.2)
    ran_out = data.wide_times()[form].sum(axis=1) > limit
    for _, group in risk.groupby(pd.cut(risk, [0, 0.05, 0.3, 0.7, 1])):
        assert_share(ran_out[group.index], group.mean())


def test_hopeless_and_ample_limits():
    bank = bank_of([2.0, 2.0], [3.0, 3.0])
    assert [timing.time_risk(bank, limit) for limit in (1e-3, 1e9)] == pytest.approx([1, 0])


def test_what_has_no_answer_is_refused():
    with pytest.raises(irt.DataError, match="'2' have no time parameters"):
        timing.time_limit(bank_of([2, np.nan], [3, np.nan]))
    with pytest.raises(ValueError, match=r"0\.05 for 5%"):
        timing.time_limit(bank_of([2], [3]), risk=5)
    with pytest.raises(ValueError, match="positive number of seconds"):
        timing.time_risk(bank_of([2], [3]), -1)
    with pytest.raises(irt.DataError, match="'9'"):
        timing.time_limit(bank_of([2], [3]), items=[9])
    with pytest.raises(irt.DataError, match="at most 1,000 items"):
        timing.time_limit(bank_of(2, np.ones(1001)))


def routed(design):
    links = {("difficulty", "time_intensity"): 0.9}
    data, truth = irt.Model().simulate(
        300, 30, design=design, item_correlation=links, ability_speed_correlation=0, seed=3
    )
    return irt.ItemBank.from_frame(truth.items, response=irt.NormalOgive(), population_speed_sd=0.25), data


@pytest.mark.parametrize("design", ["three-stage", 6])
def test_each_persons_load_and_risk_are_those_of_their_own_items(design):
    bank, data = routed(design)
    limit = 1.2 * np.nanmean(data.wide_times().sum(axis=1))
    result = timing.speededness(bank, data, limit)
    for person in data.persons[:3]:
        own = data.wide_times().loc[person].dropna().index
        alpha, beta = bank.items.loc[own, ["time_discrimination", "time_intensity"]].to_numpy().T
        expected = {
            "load": stats.lognorm(1 / alpha, scale=np.exp(beta)).mean().sum(),
            "risk": timing.time_risk(bank, limit, items=own),
            "own_risk": timing.person_risk(bank, data, limit, items=own).loc[person, "risk"],
        }
        assert result.persons.loc[person, list(expected)].to_dict() == pytest.approx(expected, rel=5e-3)
    assert result.groups["persons"].sum() == 300
    assert result.correlation > 0.5 if design == "three-stage" else abs(result.correlation) < 0.2


def test_the_finding_is_put_in_words():
    assert "more time than those of the least able" in timing.speededness(*routed("three-stage")).summary
    assert "not differentially speeded" in timing.speededness(*routed("complete")).summary
