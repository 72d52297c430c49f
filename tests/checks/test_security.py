from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from scipy.sparse import csr_array

import irtempo as irt
from irtempo import checks
from irtempo.checks.estimates import Fitted
from irtempo.checks.security import pairs


def block(persons, items, rows, columns):
    cells = np.zeros((persons, items))
    cells[rows, columns] = 1
    return cells


def curves(bank, theta):
    return special.expit(bank.parameters["discrimination"] * (theta - bank.parameters["difficulty"]))


@pytest.mark.parametrize("given", [1.0, 0.6])
def test_an_honest_exam_has_no_case(exam, given):
    found = checks.review_security(*exam(600, 40, given=given), centre="centre", group="group")

    assert set(found.summary["verdict"]) == {"ok"}
    for name in "change_points", "fast_and_right":
        assert found[name].statistics["share_significant"] == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("given", [1.0, 0.8])
def test_copied_answers_and_shared_times_are_found(exam, given):
    def edit(options, logs):
        options[1], logs[30] = options[3], logs[200] + np.random.default_rng(0).normal(0.2, 0.1, 60)

    found = checks.review_security(*exam(300, 60, edit=edit, given=given), centre="centre")

    flags = found["similarity"].flags
    assert flags["same_centre"].to_dict() == {(1, 3): True, (30, 200): False}
    assert flags.loc[(1, 3), "matches"] == flags.loc[(1, 3), "answers"]
    assert found["similarity"].details["centres"]["flagged_pairs"].loc[lambda n: n > 0].to_dict() == {0: 1}
    assert set(found["cases"].table.index) == {1, 3, 30, 200}
    assert "like '3'" in found["cases"].table.loc[1, "evidence"]
    assert "does not show the cause" in found["cases"].sentence


def test_omega_follows_its_definition(exam):
    subject = checks.Subject.of(*exam(40, 15, key=False))
    p, x = curves(subject.bank, Fitted.of(subject).ability[:, None]), subject.data.wide_responses().to_numpy()

    table = checks.similarity(subject).table

    one, other = (table.index.get_level_values(level) for level in (0, 1))
    chance = p[one] * p[other] + (1 - p[one]) * (1 - p[other])
    omega = ((x[one] == x[other]) - chance).sum(axis=1) / np.sqrt((chance * (1 - chance)).sum(axis=1))
    np.testing.assert_allclose(table["omega"], omega, atol=1e-5)


def test_shared_blanks_are_no_likeness(exam):
    bank, data = exam(200, 60)
    blank = (data.person < 6) & (data.item >= 30)
    status = np.where(blank, irt.data.Status.NOT_REACHED.value, data.status)
    changes = {"response": np.where(blank, 0, data.response), "time": np.where(blank, np.nan, data.time)}

    assert checks.similarity(bank, replace(data, status=status, **changes)).verdict == "ok"


@pytest.mark.parametrize(("seed", "sparse_cost"), [(0, 10), (1, 10), (2, 10), (0, 1), (1, 1)])
def test_the_search_in_tiles_keeps_the_closest_of_all_pairs(monkeypatch, seed, sparse_cost):
    monkeypatch.setattr(pairs, "SPARSE_COST", sparse_cost)
    monkeypatch.setattr(pairs, "_TILE", 7)
    monkeypatch.setattr(pairs, "MOST_KEPT", 25)
    rng = np.random.default_rng(seed)
    present = rng.random((40, 16)) < 0.8
    x, met = rng.standard_normal((40, 16)) * present, present * 1.0

    one, other, _ = pairs.closest(
        [(csr_array(x), csr_array(met))], csr_array(present), pairs.Partners.of(None, 40), 0.01
    )

    scores = np.where(np.triu(met @ met.T >= 10, 1), x @ x.T / np.sqrt(met @ met.T), -np.inf)
    assert (one * 40 + other).tolist() == np.argsort(-scores, axis=None)[:25].tolist()


def test_too_many_persons_for_pairs_are_refused(exam, monkeypatch):
    monkeypatch.setattr(checks.security.similarity, "MOST_ENTRIES", 300)
    assert "at most 25 persons" in checks.similarity(*exam(30, 12)).sentence


def test_a_leak_is_found_without_a_list_and_its_users_with_it(exam):
    known = block(500, 40, slice(25), slice(0, 40, 4))

    found = checks.review_security(*exam(500, 40, ability=2 * known, speed=0.9 * known), group="group")

    leak, cases = found["compromised_items"], set(found["cases"].table.index)
    assert set(leak.flags.index) == set(range(0, 40, 4))
    assert leak.flags["speed_gain"].mean() == pytest.approx(0.9, abs=0.15)
    assert leak.statistics["class_size"] == pytest.approx(25, abs=3)
    assert len(cases & set(range(25))) >= 23 >= 23 * len(cases - set(range(25)))


def test_a_groups_own_strengths_are_named_or_set_aside(exam):
    bank, data = exam(500, 30, speed=0.6 * (course := block(500, 30, slice(80), slice(6))), ability=course)
    subject = checks.Subject.of(bank, data.with_covariates(pd.Series(np.arange(500) < 80, name="course")))

    assert "have course 'True'" in checks.compromised_items(subject).sentence
    assert checks.compromised_items(subject, group="course").verdict == "ok"


def test_change_points_are_the_largest_likelihood_ratios(exam):
    bank, data = exam(3, 20)
    x, lead = (
        data.wide_responses().to_numpy(),
        bank.parameters["time_intensity"] - np.log(data.wide_times().to_numpy()),
    )

    def best(answers, part):
        def loss(theta):
            return -np.log(np.abs(1 - answers - curves(bank, theta)))[part].sum()

        return -optimize.minimize_scalar(loss, bounds=(-4, 4)).fun

    table = checks.change_points(bank, data).table

    for person, (u, e) in enumerate(zip(x, lead, strict=True)):
        ratios = [2 * (best(u, slice(k)) + best(u, slice(k, 20)) - best(u, slice(20))) for k in range(3, 18)]
        z = [2.5 * (e[k:].mean() - e[:k].mean()) / np.sqrt(1 / k + 1 / (20 - k)) for k in range(3, 18)]
        assert table["ability_statistic"][person] ** 2 == pytest.approx(max(ratios), abs=0.02)
        assert table["speed_statistic"][person] == pytest.approx(max(z, key=abs))
        assert table["speed_position"][person] == 4 + np.abs(z).argmax()


def test_sudden_help_is_a_case_and_tiring_is_not(exam):
    helped, tired = block(200, 60, 1, slice(40, 60)), block(200, 60, 2, slice(30, 60))

    found = checks.review_security(*exam(200, 60, ability=3 * (helped - tired), speed=helped - tired))

    assert set(found["change_points"].flags.index) == {1, 2}
    assert found["change_points"].table.loc[1, "speed_position"] == pytest.approx(41, abs=2)
    assert list(found["cases"].table.index) == [1]


def test_the_very_fast_are_flagged_only_if_right(exam):
    knowing, careless = block(400, 30, slice(0, 20, 2), slice(30)), block(400, 30, slice(20, 26), slice(30))
    bank, data = exam(400, 30, ability=3 * (knowing - 2 * careless), speed=2 * (knowing + careless))

    flags = checks.fast_and_right(bank, data, group="group").flags

    assert set(flags.index[flags.index < 26]) == set(range(0, 20, 2))
    assert len(flags) <= 11  # at a false discovery rate of 1%, one in ten such exams has a false flag
    assert flags["time_share"].median() == pytest.approx(np.exp(-2), rel=0.2)
