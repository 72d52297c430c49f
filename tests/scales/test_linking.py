"""Linking, the removal of drifted anchors, merging and equating."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo.bank.uncertainty import CalibrationErrors
from irtempo.scales import equate, link
from irtempo.scales.constants import Anchors, Criterion

METHODS = ["stocking-lord", "haebara", "mean-sigma", "mean-mean"]


def changed(bank, **parameters):
    return replace(bank, parameters={**bank.parameters, **parameters})


def recalibrated(bank, slope=1.25, intercept=0.5, faster=0.2):
    """The items as a cohort with this SD and mean of ability, and this mean of speed, would find them."""
    items = dict(bank.parameters)
    items["discrimination"] = items["discrimination"] * slope
    for name in {"difficulty", "threshold", "step"} & items.keys():
        items[name] = (items[name] - intercept) / slope
    items["time_intensity"] = items["time_intensity"] - faster * items.get("time_loading", 1)
    if "time_loading" in items:
        items["time_loading"] = items["time_loading"] * 0.8
    return changed(bank, **items)


def noisy(bank, rng, sd=0.08):
    """The bank after a calibration with known errors."""
    names, sds = ("discrimination", "difficulty", "time_intensity"), np.array([sd / 2, sd, sd / 4])
    errors = CalibrationErrors(names, np.tile(np.diag(sds**2), (len(bank), 1, 1)))
    values = {name: rng.normal(bank.parameters[name], one) for name, one in zip(names, sds, strict=True)}
    return replace(changed(bank, **values), errors=errors)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "model",
    [
        irt.Model(),
        irt.Model(response=irt.Logistic(parameters=1), time=irt.Weibull()),
        irt.Model(response=irt.Graded(), time=irt.Lognormal(loadings=True)),
        irt.Model(response=irt.MixedFormat()),
    ],
)
def test_a_change_of_scale_is_undone(bank_of, model, method):
    old = bank_of(model, items=8)
    found = link(recalibrated(old), old.subset(old.labels[4::-1]), method=method)

    assert (found.slope, found.intercept) == pytest.approx((1.25, 0.5))
    assert (found.cohort.ability_sd, found.cohort.speed_mean) == pytest.approx((1.25, 0.2))
    assert found.bank.cohort == old.cohort
    pd.testing.assert_frame_equal(found.merged.items.loc[old.labels], old.items, atol=1e-6, check_names=False)


@pytest.mark.parametrize("method", METHODS)
def test_the_errors_are_those_of_repeated_calibrations_and_of_leaving_anchors_out(bank_of, method):
    true, rng = bank_of(items=16), np.random.default_rng(1)
    new, nodes = recalibrated(true), np.linspace(-3, 3, 13)
    anchors = Anchors.of(noisy(new, rng), noisy(true, rng), "response", nodes, stats.norm.pdf(nodes))
    found = Criterion(anchors, method).with_errors()

    def drawn(bank):
        spreads = {"discrimination": 0.04, "difficulty": 0.08, "guessing": 0.0}
        return {name: rng.normal(bank.parameters[name], sd) for name, sd in spreads.items()}

    again = [Criterion(replace(anchors, new=drawn(new), old=drawn(true)), method).solution for _ in range(60)]
    without = [Criterion(anchors.take(np.arange(16) != k), method).solution for k in range(16)]
    np.testing.assert_allclose(
        np.diag(found.calibration) ** 0.5, np.std(again, axis=0), rtol=3 / np.sqrt(2 * 60)
    )
    np.testing.assert_allclose(
        np.diag(found.jackknife) ** 0.5, np.std(without, axis=0) * np.sqrt(15), rtol=0.05
    )


def test_widespread_drift_is_said_and_widens_the_error(bank_of):
    true, rng = bank_of(items=60), np.random.default_rng(1)
    moved = changed(true, time_intensity=rng.normal(true.parameters["time_intensity"], 0.06))
    found = link(noisy(moved, rng), noisy(true, rng))

    assert found.constants["drift_sd"].tolist() == pytest.approx([0, 0.06], rel=0.3)
    assert found.constants.loc["speed", "linking_error"] == pytest.approx(
        np.hypot(0.06, 0.02 * 2**0.5) / 60**0.5, rel=0.3
    )
    assert "widespread in time" in repr(found)


def test_the_act_forms_link_and_equate_as_in_plink(act):
    expected = [[1.090822, -0.496291], [1.069347, -0.475541], [1.168892, -0.515543], [1.217265, -0.557155]]
    found = [link(*act, method=method) for method in METHODS]

    np.testing.assert_allclose([[one.slope, one.intercept] for one in found], expected, atol=3e-6)
    equated = found[0].equate().loc[[1, 9, 17, 25, 33], ["true_score", "observed_score"]]
    expected = [
        [0.888021, 8.681948, 17.448775, 25.599223, 33.695548],
        [0.687992, 8.883767, 17.409683, 25.579192, 33.587344],
    ]
    np.testing.assert_allclose(equated.T, expected, atol=1e-4)


@pytest.mark.parametrize("errors_known", [True, False])
def test_drifted_anchors_are_left_out_and_take_their_new_values(bank_of, errors_known):
    true, rng = bank_of(items=24), np.random.default_rng(2)
    easier, faster = (true.parameters[name].copy() for name in ("difficulty", "time_intensity"))
    easier[:3] -= 0.8
    faster[3] -= 0.3
    new = noisy(recalibrated(changed(true, difficulty=easier, time_intensity=faster)), rng)
    old = noisy(true, rng).subset(true.labels[:20]).with_standards(0.2)
    if not errors_known:
        new, old = (replace(bank, errors=None) for bank in (new, old))

    found = link(new, old)

    assert found.anchors["note"].tolist() == ["drifted in difficulty"] * 3 + ["drifted in time"] + [""] * 16
    assert abs(found.intercept - 0.5) < 3 * found.constants.loc["ability", "linking_error"]
    assert found.anchors["difficulty_shift"][:3].mean() == pytest.approx(-0.8, abs=0.2)
    merged, kept, renewed = found.merged, true.labels[4:20], true.labels.delete(range(4, 20))
    assert merged.items.loc[kept].equals(old.items.loc[kept])
    assert merged.items.loc[renewed].equals(found.bank.items.loc[renewed])
    assert merged.standards == old.standards


def test_linked_items_carry_the_error_of_the_link(bank_of):
    old, rng = bank_of(items=12), np.random.default_rng(3)
    found = link(noisy(recalibrated(old), rng), old)
    errors = found.constants["linking_error"]

    assert found.bank.errors.shared_variance("ability", found.intercept) ** 0.5 == pytest.approx(
        errors["ability"]
    )
    np.testing.assert_allclose(
        found.bank.standard_errors["time_intensity_sd"], np.hypot(0.02, errors["speed"])
    )
    assert (found.bank.standard_errors["difficulty_sd"] > 0.08 * found.slope).all()


def test_merging_joins_content_limits_and_sides(bank_of):
    whole = bank_of(items=6)
    old = replace(whole.subset(whole.labels[:4]), time=None).with_content(
        pd.Series(list("abcd"), whole.labels[:4], name="topic")
    )
    new = (
        whole.subset(whole.labels[1:])
        .with_time_limits(60)
        .with_content(pd.Series(list("vwxyz"), whole.labels[1:], name="topic"))
    )

    merged = link(new, old).merged

    assert merged.content["topic"].tolist() == list("abcdyz")
    assert merged.timed.tolist() == [False] + [True] * 5
    assert merged.time_limits[-2:].tolist() == [60, 60]


def test_equating_easy_items_to_hard_ones_follows_their_curves():
    forms = [
        pd.DataFrame({"discrimination": 1.0, "difficulty": np.full(n, b)}) for n, b in ((10, 0.0), (30, 0.5))
    ]
    easy, hard = (irt.ItemBank.from_frame(form, response=irt.NormalOgive()) for form in forms)

    expected = 30 * stats.norm.cdf(stats.norm.ppf(np.arange(11) / 10) - 0.5)
    np.testing.assert_allclose(equate(easy, hard)["true_score"], expected, atol=1e-4)
    np.testing.assert_allclose(equate(hard, hard)["observed_score"], range(31), atol=1e-9)
    # Totals on the easy form are uniform, so 5 of 10 is the median.
    ability = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    ranks = stats.binom.cdf(np.arange(31)[:, None], 30, stats.norm.cdf(ability - 0.5)).mean(axis=1)
    assert equate(easy, hard).loc[5, "observed_score"] == pytest.approx(
        np.interp(0.5, ranks, np.arange(31) + 0.5), abs=1e-3
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: link(bank.subset(bank.labels[:5]), bank.subset(bank.labels[5:])), "no label in common"),
        (lambda bank: link(bank, bank, common=bank.labels[:2]), "needs 3 common items"),
        (lambda bank: link(bank, bank, common=bank.labels[:4]).merged, "not named as common"),
        (lambda bank: link(bank, replace(bank, response=irt.Logistic())), "one model"),
        (lambda bank: link(bank.only("discrimination", "difficulty", "guessing"), bank), "times=False"),
        (lambda bank: link(bank, bank, method="sl"), "stocking-lord"),
        (
            lambda bank: link(*[changed(bank, difficulty=np.zeros(20))] * 2, method="mean-sigma"),
            "do not settle",
        ),
    ],
)
def test_what_cannot_be_linked_is_refused(bank_of, call, message):
    with pytest.raises(ValueError, match=message):
        call(bank_of())


@pytest.mark.parametrize("time", [irt.Cox(), irt.Exponential(), irt.BoxCox()])
def test_times_that_no_shift_can_link_are_refused(bank_of, time):
    bank = bank_of(irt.Model(time=time), items=5)
    with pytest.raises(irt.DataError, match="cannot be linked"):
        link(bank, bank)
    assert link(bank, bank, times=False).bank.time is None


def test_labels_that_match_other_items_are_noticed(bank_of):
    with pytest.warns(irt.IrtempoWarning, match="different items"):
        link(bank_of(seed=1), bank_of(seed=2))
