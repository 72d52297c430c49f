from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import irtempo as irt
from irtempo import checks
from irtempo.checks.groups import Groups
from irtempo.checks.saddlepoint import saddlepoint


def test_time_person_fit_is_the_weighted_sum_of_squares(simulated):
    bank, data = simulated(20, 12, design=5)
    alpha, beta = bank.items["time_discrimination"], bank.items["time_intensity"]
    lead = beta - np.log(data.wide_times())
    speed = (lead * alpha**2).sum(axis=1) / (lead.notna() * alpha**2).sum(axis=1)
    statistic = ((lead.sub(speed, axis=0) * alpha) ** 2).sum(axis=1)

    table = checks.time_person_fit(bank, data).table

    np.testing.assert_allclose(table["statistic"], statistic)
    np.testing.assert_allclose(table["p"], stats.chi2.sf(statistic, 4))


def test_lz_star_is_snijders_formula(simulated):
    bank, data = simulated(6, 25, irt.Model(response=irt.Logistic(guessing=0.1)))
    a, b = bank.parameters["discrimination"], bank.parameters["difficulty"]
    expected = []
    for u in data.wide_responses().to_numpy():

        def chance(ability):
            return 0.1 + 0.9 * stats.logistic.cdf(a * (ability - b))

        def cost(ability, u=u):
            return ability**2 / 2 - stats.bernoulli.logpmf(u, chance(ability)).sum()

        ability = optimize.minimize_scalar(cost, bracket=(-1, 1)).x
        p, dp = chance(ability), 0.9 * a * stats.logistic.pdf(a * (ability - b))
        w, r = np.log(p / (1 - p)), dp / (p * (1 - p))
        k = (dp @ w) / (dp @ r)
        expected.append(((u - p) @ w - k * ability) / np.sqrt((w - k * r) ** 2 @ (p * (1 - p))))

    np.testing.assert_allclose(checks.response_person_fit(bank, data).table["lz_star"], expected, atol=1e-4)


def test_the_saddlepoint_tail_matches_enumeration_where_the_normal_tail_fails():
    p = np.random.default_rng(1).uniform(0.6, 0.97, 18)
    terms = np.log(p / (1 - p)) * np.array([-p, 1 - p])
    terms /= np.sqrt((np.array([1 - p, p]) * terms**2).sum())
    patterns = np.arange(2**18)[:, None] >> np.arange(18) & 1
    totals, chances = terms[patterns, np.arange(18)].sum(axis=1), np.where(patterns, p, 1 - p).prod(axis=1)
    person = Groups(np.zeros(18, dtype=int), 1)

    for total in -2.0, -3.0, -4.5:
        exact = chances[totals <= total].sum()
        (z,) = saddlepoint(person, np.log([1 - p, p]), terms, np.array([total]))
        assert stats.norm.cdf(z) == pytest.approx(exact, rel=0.05)
    assert stats.norm.cdf(total) < exact / 10


def test_a_reversed_pattern_and_uneven_times_are_flagged_but_not_as_proof(simulated):
    bank, data = simulated(200, 40)
    hard = (bank.parameters["difficulty"] > 0)[data.item]
    data = replace(
        data,
        response=np.where(data.person == 3, hard, data.response).astype(np.float32),
        time=np.where((data.person == 7) & hard, data.time / 8, data.time),
    )

    answers, times = checks.response_person_fit(bank, data), checks.time_person_fit(bank, data)

    assert list(answers.flags.index) == ["P004"]
    assert list(times.flags.index) == ["P008"]
    assert "'P008'" in times.sentence
    assert "does not show the cause" in times.sentence


def test_single_wild_times_are_named_with_their_direction(simulated):
    bank, data = simulated(100, 20)
    time = data.time.copy()
    time[[23, 65]] *= [100, 0.01]

    flags = checks.time_outliers(bank, replace(data, time=time)).flags

    assert np.sign(flags["z"]).to_dict() == {("P002", "I04"): 1, ("P004", "I06"): -1}


def test_a_rusher_is_found_in_a_class_calibrated_with_the_rush_in_it(simulated, calibrated):
    _, data = simulated(30, 20)
    rushed = (data.person == 4) & (data.item >= 8)
    data = replace(data, time=np.where(rushed, 1.5, data.time))

    result = checks.rapid_guessing(calibrated(data))

    assert list(result.flags.index) == ["P05"]
    assert result.table.loc["P05", "rapid"] == 12


def test_rapid_answers_are_counted_against_a_given_threshold_and_skips_are_not(simulated):
    bank, data = simulated(50, 10)
    data = replace(data, status=np.int8(1) * (data.item == 0))

    result = checks.rapid_guessing(bank, data, threshold=15)

    np.testing.assert_array_equal(result.table["rapid"], (data.wide_times().iloc[:, 1:] < 15).sum(axis=1))
    assert len(result.details["cells"]) == result.details["items"]["rapid"].sum()
    assert result.verdict == "ok"  # 15 seconds is no more than the model expects now and then
    with pytest.raises(ValueError, match="threshold"):
        checks.rapid_guessing(bank, data, threshold=-1)


@pytest.mark.parametrize("loadings", [False, True])
def test_being_quick_on_one_passage_is_no_rapid_guessing(loadings):
    rng, labels = np.random.default_rng(1), [f"Q{k}" for k in range(18)]
    items = {"time_intensity": 3.0, "time_discrimination": 3.0, "testlet_time_loading": 0.5}
    items |= {"time_loading": 0.25} if loadings else {}
    passages = irt.Testlets({k: labels[k : k + 6] for k in (0, 6, 12)}, on="time_intensity")
    bank = irt.ItemBank.from_frame(
        pd.DataFrame(items, labels),
        time=irt.Lognormal(loadings=loadings),
        terms=[passages],
        population_speed_sd=1 if loadings else 0.25,
    )
    pace = rng.normal(0, 0.25, (4000, 1)) + rng.normal(0, 0.5, (4000, 3)).repeat(6, axis=1)
    times = pd.DataFrame(rng.lognormal(3 - pace, 1 / 3), columns=labels)
    times.iloc[0] = 2.0

    result = checks.rapid_guessing(bank, irt.ResponseData.from_wide(times=times), threshold=5)

    assert list(result.flags.index) == [result.table.index[0]]
    counts, p = result.table[["rapid", "p"]].iloc[1:].to_numpy().T
    for count in (1, 3, 6):  # the bound lies above the share of persons with so many, and not far above
        assert 1 < p[counts == count][0] / np.mean(counts >= count) < 10


def test_preknowledge_matches_a_hand_calculation_and_finds_who_had_it(simulated):
    bank, data = simulated(200, 40)
    leaked = np.arange(40) < 15
    helped = leaked[data.item] & (data.person == data.wide_responses().sum(axis=1).argsort().iloc[30])
    data = replace(
        data, response=np.where(helped, 1, data.response), time=np.where(helped, data.time / 3, data.time)
    )
    a, b, _, alpha, beta = bank.items.to_numpy().T
    u, lead = data.wide_responses().to_numpy()[0], beta - np.log(data.wide_times().to_numpy()[0])

    def best(kept):
        def cost(ability):
            return -stats.norm.logcdf((2 * u - 1) * a * (ability - b))[kept].sum()

        return optimize.minimize_scalar(cost, bounds=(-4, 4))

    inside, outside, both = best(leaked), best(~leaked), best(slice(None))
    response_z = np.sign(inside.x - outside.x) * np.sqrt(2 * (both.fun - inside.fun - outside.fun))
    speeds = [np.average(lead[kept], weights=alpha[kept] ** 2) for kept in (leaked, ~leaked)]
    time_z = np.subtract(*speeds) / np.sqrt(sum(1 / (alpha[kept] ** 2).sum() for kept in (leaked, ~leaked)))

    result = checks.preknowledge(bank, data, suspected=data.items[leaked])

    np.testing.assert_allclose(
        result.table.iloc[0][["time_z", "response_z"]].tolist(), [time_z, response_z], 1e-4
    )
    assert list(result.flags.index) == [data.persons[data.person[helped][0]]]


@pytest.mark.parametrize(("suspected", "words"), [(["Q9"], "'Q9'"), ([], "None of"), ([True] * 4, "All of")])
def test_suspected_items_must_split_the_test(simulated, suspected, words):
    with pytest.raises(irt.DataError, match=words):
        checks.preknowledge(*simulated(5, 4), suspected=suspected)


def test_suspected_items_may_include_banked_ones_that_nobody_met(simulated):
    bank, data = simulated(20, 8)

    table = checks.preknowledge(bank, data.subset(items=data.items[:6]), suspected=["I1", "I2", "I8"]).table

    assert set(table["suspected"]) == {2}


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_the_credential_data(real_data, calibrated):
    fit = calibrated(irt.read(real_data / "credential.csv.gz"), draws=40)
    vendor = pd.read_csv(real_data / "credential_people.csv.gz", index_col="id")["flagged"] == 1
    leaked = pd.read_csv(real_data / "credential_items.csv.gz", index_col="item")["compromised"] == 1
    items = fit.bank().items
    alpha, lead = items["time_discrimination"], items["time_intensity"] - np.log(fit.data.wide_times())
    speed = (lead * alpha**2).sum(axis=1) / (lead.notna() * alpha**2).sum(axis=1)
    p = stats.chi2.sf(((lead.sub(speed, axis=0) * alpha) ** 2).sum(axis=1), lead.count(axis=1) - 1)

    times, known = checks.time_person_fit(fit), checks.preknowledge(fit, suspected=leaked)

    np.testing.assert_allclose(times.table["p"], p, atol=1e-9)
    assert times.statistics["share_significant"] == pytest.approx(0.22, abs=0.02)
    assert "empirical null" in times.sentence
    assert len(times.flags) + len(known.flags) < vendor.sum()
    significant = (known.table["p"] < 0.01).groupby(vendor).mean()
    assert significant[True] > 5 * significant[False]


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_the_spatial_rotation_data_speed_up(real_data, calibrated):
    fit = calibrated(irt.read(real_data / "spatial_rotation.csv.gz"))

    result = checks.speed_trend(fit, position="block_position")

    # The median time falls from 34.0 s in the first block to 23.3 s in the last.
    assert result.statistics["change"] == pytest.approx(np.log(34.0 / 23.3), abs=0.08)
    assert result.statistics["p"] < 1e-6
