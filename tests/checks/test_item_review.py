import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo import checks


def test_the_indices_follow_their_definitions(exam):
    subject = checks.Subject.of(*exam(150, 8))
    x, items, nodes = subject.data.wide_responses(), subject.bank.items, np.linspace(-7, 7, 281)

    def curves(theta):
        return special.expit(
            items["discrimination"].to_numpy() * (theta[:, None] - items["difficulty"].to_numpy())
        )

    def alpha(table):
        return table.shape[1] / (table.shape[1] - 1) * (1 - table.var().sum() / table.sum(axis=1).var())

    prior = stats.norm.logpdf(nodes, subject.cohort.ability_mean, subject.cohort.ability_sd)
    logs = x.to_numpy() @ np.log(curves(nodes)).T + (1 - x.to_numpy()) @ np.log1p(-curves(nodes)).T
    p = curves(special.softmax(logs + prior, axis=1) @ nodes)

    found = checks.review_items(subject)

    table, q3 = found["item_review"].table, found["local_dependence"].table["q3"]
    assert found["item_review"].statistics["alpha"] == pytest.approx(alpha(x))
    np.testing.assert_allclose(table["alpha_without"], [alpha(x.drop(columns=k)) for k in x])
    np.testing.assert_allclose(table["rest_correlation"], [x[k].corr(x.sum(axis=1) - x[k]) for k in x])
    np.testing.assert_allclose(table["infit"], ((x - p) ** 2).sum() / (p * (1 - p)).sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(table["outfit"], ((x - p) ** 2 / (p * (1 - p))).mean(), rtol=1e-5)
    pairs, logs = np.triu_indices(8, 1), np.log(subject.data.wide_times())
    np.testing.assert_allclose(q3["answers"], (x - p).corr().to_numpy()[pairs], atol=1e-6)
    own = logs.sub(logs.mean(axis=1), axis=0)  # all items have one precision
    np.testing.assert_allclose(q3["times"], own.corr().to_numpy()[pairs], atol=1e-6)


def test_alpha_of_incomplete_data_is_that_of_the_mean_length(exam):
    whole, half = (
        checks.review.classical.alpha(checks.Subject.of(*exam(1500, 20, given=g))) for g in (1, 0.5)
    )

    assert half == pytest.approx(0.5 * whole / (1 - 0.5 * whole), abs=0.02)  # Spearman and Brown


@pytest.mark.parametrize(("items", "given"), [(8, 1.0), (25, 0.6)])
def test_independent_items_give_standard_normal_scores(exam, items, given):
    subject = checks.Subject.of(*exam(2000, items, given=given))

    result = checks.local_dependence(subject)

    assert result.verdict == checks.dimensionality(subject).verdict == "ok"
    for _, z in result.table["z"].groupby("side"):
        assert abs(z.mean()) < 3.3 / np.sqrt(len(z))
        assert abs(z.std() - 1) < 3.3 / np.sqrt(2 * len(z))


def test_each_planted_fault_is_listed_with_its_reason(exam):
    def edit(options, logs):
        options[:, 0] = np.choose(options[:, 0], [1, 0, 2, 3])  # the key names a distractor
        options[:, 1] = np.random.default_rng(0).permutation(options[:, 1])
        options[::2, 3] = options[::2, 2]
        logs[:, 5] = logs[:, 5].mean() + 0.6 * (
            logs[:, 5] - logs[:, 5].mean() + logs[:, 4] - logs[:, 4].mean()
        )

    found = checks.review_items(*exam(700, 24, edit=edit), group="group")

    review = found["item_review"]
    kinds = review.details["reasons"].groupby("item")["kind"].agg(set)
    assert review.flags.index[0] == 0
    assert {"key", "negative_correlation"} <= kinds[0]
    assert {"low_correlation", "negative_correlation"} & kinds[1]
    assert all("dependence" in kinds[item] for item in (2, 3, 4, 5))
    assert set(review.flags.index[:2]) == {0, 1}
    assert all(kind == {"misfit"} for kind in kinds.drop(range(6)))  # the wrong key bends everybody's ability
    assert {("answers", 2, 3), ("times", 4, 5)} <= set(found["local_dependence"].flags.index)
    assert "irt.Testlets" in found["local_dependence"].sentence


def test_a_second_ability_is_found_with_its_items(exam):
    sides = (-1) ** np.arange(20)
    second = 0.7 * np.random.default_rng(2).standard_normal((600, 1)) * sides

    result = checks.dimensionality(*exam(600, 20, ability=second))

    assert (result.verdict, list(result.flags.index)) == ("widespread", ["answers"])
    assert abs(np.sign(result.details["loadings"]["answers"]) @ sides) >= 18


def test_the_weak_items_of_the_credential_exam_are_named(real_data):
    data = irt.read(real_data / "credential.csv.gz", time=None)
    items = pd.DataFrame({"item": data.items, "discrimination": 0.7, "difficulty": -1.5})
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic(), time=None)

    reasons = checks.review_items(bank, data)["item_review"].details["reasons"]

    assert (reasons["kind"] == "low_correlation").sum() == 21
