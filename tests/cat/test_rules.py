from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo import cat
from irtempo.cat import kernels
from irtempo.cat.pool import pool_of

EIGHT = [cat.MI(), cat.MIT(), cat.ASB(), cat.ASBT(), cat.BMIT(), cat.MIB(), cat.GMIT(), cat.Random()]


def by_hand(items, ability, speed):
    """The published indices, straight from their formulas."""
    a, b, c, alpha, beta = items.iloc[:, :5].to_numpy().T
    p = c + (1 - c) * special.expit(a * (ability - b))
    information = a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2
    time, typical = np.exp(beta - speed + 0.5 / alpha**2), np.exp(beta.mean())
    indices = {
        cat.MI(): information,
        cat.MIT(): information / time,
        cat.ASB(1): 1 / abs(ability - b),
        cat.ASBT(1): 1 / abs(ability - b) / time,
        cat.BMIT(1): information / time,
        cat.MIB(): information / abs(beta - speed - np.log(typical)),
        cat.MIB(30): information / abs(beta - speed - np.log(30)),
        cat.GMIT(1.1, 0.5): information / abs(time / typical - 1.1) ** 0.5,
        cat.GMIT(40, 0.75, reference_time=1): information / abs(time - 40) ** 0.75,
    }
    return {rule: pd.Series(index, items.index) for rule, index in indices.items()}


def items_of(bank, rule, persons=100, length=10, **more):
    return cat.simulate(bank, rule, persons, length=length, seed=1, **more).answers["item"]


@pytest.mark.parametrize("rule", range(9))
@pytest.mark.parametrize("estimator", ["eap", "ml"])
def test_each_pick_matches_a_hand_calculation(bank, rule, estimator):
    rule, rng = list(by_hand(bank.items, 0, 0))[rule], np.random.default_rng(rule)
    session = cat.Session(bank, rule, length=8, estimator=estimator, seed=5)
    by_difficulty = bank.items["difficulty"].sort_values().index
    session.record(by_difficulty[15], 1, 50.0)
    session.record(by_difficulty[-15], 0, 40.0)  # so that the likelihood has a maximum to steer by
    while (item := session.next_item()) is not None:
        index = by_hand(bank.items, session.ability, session.speed)[rule].drop(session.history["item"])
        assert item == index.idxmax()
        session.record(item, rng.integers(2), rng.uniform(10, 150))


@pytest.mark.parametrize(
    ("rule", "twin"),
    [(cat.GMIT(1.3, 0), cat.MI()), (cat.GMIT(0, 1), cat.MIT()), (cat.BMIT(1), cat.MIT())],
    ids=str,
)
def test_special_cases_pick_as_the_simpler_rule(bank, rule, twin):
    assert items_of(bank, rule).equals(items_of(bank, twin))


@pytest.mark.parametrize("rule", EIGHT, ids=str)
def test_picks_do_not_depend_on_the_time_unit(rule):
    minutes, seconds = (cat.paper_bank(2, items=60, seconds=unit, seed=2) for unit in (1, 60))
    assert items_of(minutes, rule).equals(items_of(seconds, rule))


@pytest.mark.parametrize("rule", EIGHT, ids=str)
def test_nobody_gets_an_item_twice_when_all_items_tie_and_strata_run_dry(bank, rule):
    clones = replace(
        bank.subset(bank.labels[:11]), parameters={k: v[[0] * 11] for k, v in bank.parameters.items()}
    )
    result = cat.simulate(clones, rule, 2000, length=10, top=3, seed=1)
    assert not result.data.repeats.size
    assert (result.persons["length"] == 10).all()


def test_ties_are_broken_evenly(bank):
    counts = items_of(bank, cat.Random(), persons=3000, length=4).value_counts()
    assert len(counts) == len(bank)
    assert stats.chisquare(counts).pvalue > 0.001


def test_strata_block_by_difficulty_and_rise_in_discrimination(small_bank):
    # By difficulty the blocks are Q1-Q4 (a = .8, 1.6, 1, 2) and the short Q5-Q6 (a = 1.2, 1.4).
    assert cat.ASB(4).groups(pool_of(small_bank)).tolist() == [0, 2, 1, 3, 1, 3]
    assert cat.ASB(2).groups(pool_of(small_bank)).tolist() == [0, 1, 0, 1, 0, 1]


def test_partitions_run_from_short_items_to_long_with_larger_parts_first(paper_bank):
    rank = paper_bank.items["time_intensity"].rank()
    given = items_of(paper_bank, cat.BMIT(3), persons=20, length=50).map(rank).unstack()
    assert (np.digitize(given, [167.5, 334.5]) == np.repeat([0, 1, 2], [17, 17, 16])).all()


def test_within_a_stratum_the_strong_get_harder_items_than_the_weak(paper_bank):
    given = items_of(paper_bank, cat.ASB(), persons=[-2.0, 2.0], length=50)
    last_stage = given.map(paper_bank.items["difficulty"]).unstack().iloc[:, 40:]
    assert last_stage.loc[1].max() < -0.5 < 0.5 < last_stage.loc[2].min()


@pytest.mark.parametrize(
    ("rule", "match"),
    [
        (cat.ASB(1), "Q3"),
        (cat.ASBT(1), "Q3"),
        (cat.MIB(np.exp(3.0)), "Q1"),
        (cat.GMIT(1, 1, np.exp(3.125)), "Q1"),
    ],
    ids=str,
)
def test_an_exact_match_wins_in_spite_of_its_zero_denominator(small_bank, rule, match):
    assert cat.Session(small_bank, rule, length=2, random_start=0).next_item() == match


def test_a_rule_of_ones_own_is_a_function(bank):
    def information_per_second(state):
        return state.information / state.expected_time

    assert items_of(bank, information_per_second).equals(items_of(bank, cat.MIT()))
    easiest = items_of(bank, lambda state: -state.bank.parameters["difficulty"], persons=1, random_start=0)
    assert easiest.tolist() == bank.items["difficulty"].nsmallest(10).index.tolist()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(width=32), st.booleans()), min_size=1, max_size=40), st.integers(1, 4))
def test_the_pick_is_among_the_best_eligible_with_nan_last(cells, top):
    index, eligible = (np.array([column]) for column in zip(*cells, strict=True))
    eligible[0, 0] = True
    bits = index.astype(np.float32).view(np.int32)

    (chosen,) = kernels.pick(bits, eligible, np.array([len(cells)]), 0, top)

    others = index[eligible]
    better = ~np.isnan(others) if np.isnan(index[0, chosen]) else others > index[0, chosen]
    assert eligible[0, chosen]
    assert better.sum() < top


def test_maximum_information_picks_what_catsim_picks(paper_bank):
    selection = pytest.importorskip("catsim.selection")
    theirs = pytest.importorskip("catsim").ItemBank(np.c_[paper_bank.items.iloc[:, :3], np.ones(500)])
    session, given = cat.Session(paper_bank, cat.MI(), length=30, random_start=0), []
    while (item := session.next_item()) is not None:
        pick = selection.MaxInfoSelector().select(
            item_bank=theirs, administered_items=given, est_theta=session.ability
        )
        assert paper_bank.labels[pick] == item
        given.append(pick)
        session.record(item, len(given) % 2)


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (cat.MI, TypeError, r"irt.cat.MI\(\)"),
        (lambda state: state.ability, ValueError, "each person and item"),
        (cat.ASB(20), ValueError, "20 stages"),
    ],
)
def test_unusable_rules_are_refused(bank, rule, error, message):
    with pytest.raises(error, match=message):
        items_of(bank, rule)


def test_a_stage_longer_than_its_stratum_is_refused(small_bank):
    with pytest.raises(ValueError, match=r"Stage 1 .* needs 2 items, but its part of the bank has 1"):
        cat.Session(small_bank, cat.ASB(4), length=5)


def test_rules_with_times_name_the_untimed_items(small_bank):
    table = small_bank.items
    table.loc["Q2", ["time_discrimination", "time_intensity"]] = np.nan
    partly = irt.ItemBank.from_frame(table, response=irt.Logistic(), population_speed_sd=0.5)
    with pytest.raises(irt.DataError, match=r"MIT needs time parameters.*'Q2'"):
        cat.Session(partly, cat.MIT(), length=3)
    persons = cat.simulate(partly, cat.MI(), 20, length=6, seed=1).persons
    assert persons["speed"].notna().all()
    assert persons["time"].isna().all()
