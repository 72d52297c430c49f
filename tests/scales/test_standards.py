"""Cuts, scales, score tables and classification, against enumeration and quadrature."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo.model.shape import Shape

FINE = np.linspace(-8, 8, 3201)[:-1] + 0.0025
"""Midpoints of steps that end at the cuts used here."""

MODELS = [
    irt.Model(),
    irt.Model(response=irt.Graded(), time=None),
    irt.Model(response=irt.MixedFormat(), time=None),
]


def enumerated(bank):
    """Every pattern, its likelihood at `FINE`, and the population's weights there."""
    patterns = np.array(list(itertools.product(*map(range, bank.categories))))
    chances = bank.response.probabilities({k: v[:, None] for k, v in bank.parameters.items()}, FINE)
    return patterns, chances[patterns, np.arange(len(bank))].prod(axis=1), stats.norm.pdf(FINE) * 0.005


@pytest.mark.parametrize("model", MODELS)
def test_table_and_chances_equal_a_sum_over_all_patterns(bank_of, answers, model):
    bank = bank_of(model, items=4).with_standards(0.3)
    patterns, likelihood, weights = enumerated(bank)
    joint = likelihood * weights
    by_total = pd.DataFrame(joint).groupby(patterns.sum(axis=1)).sum().to_numpy()

    table, scores = bank.score_table(), bank.score(answers(bank, patterns))

    np.testing.assert_allclose(table["share"], by_total.sum(axis=1), atol=1e-7)
    np.testing.assert_allclose(table["score"], by_total @ FINE / by_total.sum(axis=1), atol=1e-6)
    for result, masses in (table, by_total), (scores, joint):
        np.testing.assert_allclose(
            result["chance_pass"], masses @ (FINE > 0.3) / masses.sum(axis=1), atol=1e-4
        )
    assert scores["number_right"].tolist() == patterns.sum(axis=1).tolist()


@pytest.mark.parametrize(("by", "error"), [("number_right", 1e-5), ("score", 0.006)])
@pytest.mark.parametrize("model", MODELS)
def test_classification_describes_the_levels_that_scoring_gives(bank_of, answers, model, by, error):
    bank = bank_of(model, items=4).with_standards({"merit": 0.8, "pass": -0.4}, by=by)
    patterns, likelihood, weights = enumerated(bank)
    level = bank.score(answers(bank, patterns))["level"].cat.codes.to_numpy()
    given, true = np.eye(3)[level].T @ likelihood, np.digitize(FINE, [-0.4, 0.8])

    table = bank.classification(by=by).loc[by]

    assert table.loc["all levels", "accuracy"] == pytest.approx(
        given[true, range(len(FINE))] @ weights, abs=error
    )
    assert table.loc["all levels", "consistency"] == pytest.approx(
        (given**2).sum(axis=0) @ weights, abs=error
    )
    assert table.loc["merit", "false_positive"] == pytest.approx(given[2] * (true < 2) @ weights, abs=error)
    assert table.loc["pass", "true_pass_rate"] == pytest.approx(stats.norm.sf(-0.4))


def test_a_skewed_population_counts(bank_of, answers):
    bank = bank_of(items=4)
    bank = replace(
        bank, cohort=replace(bank.cohort, shape=Shape((0.4, 0.1, 0, 0.3, 0), 0.0, 1.0))
    ).with_standards(0.3)
    ability = bank.cohort.draw(rng := np.random.default_rng(1), 40_000)[0]
    right = bank.response.respond(bank.parameters, ability[:, None], rng.random((len(ability), 4)))
    found = pd.DataFrame({"score": ability, "chance_pass": ability > 0.3}).groupby(right.sum(axis=1))

    table = bank.score_table()[["score", "chance_pass"]]

    assert ((table - found.mean()).abs() < 4 * found.sem() + 1e-3).all(axis=None)
    assert bank.score(answers(bank, [[1] * 4]))["chance_pass"].item() == pytest.approx(
        table.iloc[-1, 1], abs=1e-5
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_on_the_number_right_passes_just_those_who_reach_it(bank_of, answers, seed):
    rng = np.random.default_rng(seed)
    cut, sd = int(rng.integers(8, 19)), rng.choice([1.5, 10, 100])
    bank = bank_of(seed=seed).with_standards(cut, cuts_on="number_right").with_scale(at_cut=70, sd=sd)
    scores = bank.score(answers(bank, rng.permuted(np.tri(21, 20, -1), axis=1)))

    assert (scores["level"] == "pass").tolist() == (np.arange(21) >= cut).tolist()
    assert (scores["scale_score"] >= 70).tolist() == (np.arange(21) >= cut).tolist()
    assert scores["scale_score"].tolist() == bank.score_table()["scale_score"].tolist()
    assert bank.classification(by="number_right")["number_right"].item() == cut


@pytest.mark.parametrize("by", ["score", "number_right"])
def test_a_skip_earns_nothing_and_an_item_not_given_does_not_count(bank_of, answers, by):
    bank = bank_of().with_standards(14, cuts_on="number_right", by=by)
    rows = [[1] * 10 + [rest] * 10 for rest in (0, np.nan, -1)] + [[np.nan] * 20]

    scores = bank.score(answers(bank, rows))

    assert scores["level"].tolist() == ["fail", "fail", "pass", np.nan]
    assert scores["omitted"].tolist() == [0, 10, 0, 20]
    assert scores["reported_ability"].iloc[0] == pytest.approx(scores["reported_ability"].iloc[1])
    assert scores["score"].iloc[1] == pytest.approx(scores["score"].iloc[2])


def test_conditional_errors_of_like_items_are_binomial():
    items = pd.DataFrame({"discrimination": 1.0, "difficulty": np.zeros(20)})
    table = (
        irt.ItemBank.from_frame(items, response=irt.NormalOgive()).with_scale(mean=50, sd=10).score_table()
    )
    share = np.arange(1, 20) / 20

    np.testing.assert_allclose(table["matched_ability"][1:-1], stats.norm.ppf(share), atol=1e-3)
    np.testing.assert_allclose(table["number_right_sem"][1:-1], np.sqrt(20 * share * (1 - share)), atol=1e-3)
    spread = stats.rv_discrete(values=(table["scale_score"], stats.binom(20, 0.5).pmf(range(21)))).std()
    assert table.loc[10, "scale_score_sem"] == pytest.approx(spread, rel=1e-3)


def test_standards_survive_the_file(bank_of, tmp_path):
    bank = bank_of().with_scale(mean=500, sd=100, lowest=200, highest=800)
    bank = bank.with_standards({"basic": 450, "advanced": 620}, cuts_on="scale_score", below="below basic")
    bank.save(tmp_path / "bank.json")

    assert irt.load(tmp_path / "bank.json").standards == bank.standards
    assert dict(bank.subset(bank.labels[:3]).cuts) == pytest.approx({"basic": -0.5, "advanced": 1.2})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: bank.with_standards(14), "cuts_on"),
        (lambda bank: bank.classification(cut=14), "14 SDs"),
        (lambda bank: bank.with_standards(np.nan), "finite"),
        (lambda bank: bank.with_standards({"a": 0, "b": 0}), "must all differ"),
        (lambda bank: bank.with_standards({"fail": 0}), "name of its own"),
        (lambda bank: bank.with_standards(2, cuts_on="number_right"), "must lie between"),
        (lambda bank: bank.with_standards(500, cuts_on="scale_score"), "has none"),
        (
            lambda bank: bank.with_standards(2).with_scale(mean=50, sd=10, highest=60),
            "without any scale score",
        ),
        (lambda bank: bank.with_scale(mean=50, sd=-10), "must rise"),
        (lambda bank: bank.classification(), "no cut score"),
        (lambda bank: bank.score_table(["nothing"]), "not in the bank"),
    ],
)
def test_what_makes_no_sense_is_refused(bank_of, call, message):
    with pytest.raises(ValueError, match=message):
        call(bank_of())


def test_score_table_and_classification_match_mirt_and_cacirt(act):
    table, decisions = act[0].score_table(), act[0].classification(cut=0.0).loc["number_right"]

    expected = [[-2.040941, 0.597521], [0.127965, 0.408029], [2.231948, 0.366039]]
    np.testing.assert_allclose(table.loc[[0, 16, 32], ["score", "score_sd"]], expected, atol=1e-6)
    np.testing.assert_allclose(decisions[["accuracy", "consistency"]], [[0.868473, 0.815465]], atol=1e-5)


def test_a_stored_bank_with_standards_and_errors_opens():
    bank = irt.load(Path(__file__).parents[1] / "bank" / "bank_v2_standards.json")

    assert bank.standards.marks.tolist() == [93, 115]
    assert bank.standard_errors["difficulty_sd"].tolist() == pytest.approx([0.2, 0.3])
    assert bank.errors.ability[0, 0] == 0.01
