"""Times that were rounded coarsely, and times that several items share."""

import warnings

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


def frame_of(median, persons=300, items=12):
    times = {"time_intensity": np.log(median) + np.linspace(-0.4, 0.4, items), "time_discrimination": 1 / 0.3}
    table = pd.DataFrame(times, index=[f"Q{k:02}" for k in range(items)])
    data = MODEL.simulate(persons, table, population_speed_sd=0.35, seed=1).data
    return data.to_frame()[["id", "item", "resp", "rt"]]


def read(frame, **options):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        return irt.ResponseData.from_long(frame, **options)


def to_step(frame, step):
    return frame.assign(rt=(frame["rt"] / step).round() * step)


@pytest.mark.parametrize(
    ("median", "step", "found"), [(1.5, 1, 1), (40, 30, 30), (0.3, 0.1, 0.1), (40, 1, 0), (1.5, 0.001, 0)]
)
def test_rounding_counts_only_where_it_is_coarse(median, step, found):
    frame = to_step(frame_of(median), step)

    assert read(frame).time_resolution == found
    assert read(frame.assign(rt=frame["rt"] * 1000), time_unit="ms").time_resolution == found
    assert read(frame, time_resolution=0).time_resolution == 0
    assert read(frame, time_resolution=step).time_resolution == step


def test_short_times_of_zero_are_kept_and_a_code_of_zero_is_not():
    frame = to_step(frame_of(1.2), 1)
    coded = (frame["item"] == "Q11") & (frame.index < 1800)
    frame.loc[frame["item"] == "Q11", "rt"] += 5
    frame.loc[coded, "rt"] = 0

    data = read(frame)

    np.testing.assert_array_equal(data.to_frame()["rt"], frame["rt"].mask(coded))
    assert (frame["rt"].mask(coded) == 0).sum() > 20
    assert "rounded to 1 s" in repr(data.audit())
    assert irt.ResponseData.from_dataset(data.subset(items=["Q01"]).to_dataset()).time_resolution == 1


def test_times_that_were_rounded_to_zero_are_kept_without_responses_too():
    frame = to_step(frame_of(0.8), 1)
    assert (frame.groupby("id")["rt"].last() == 0).any()

    alone = read(frame.drop(columns="resp"))

    np.testing.assert_array_equal(alone.time, frame["rt"].replace(0, 0.25))
    assert (alone.status == irt.data.Status.ANSWERED.value).all()


def test_times_that_round_up_to_a_limit_are_censored_where_that_rounding_starts():
    rng, intensity = np.random.default_rng(1), np.linspace(0.6, 1.2, 15)
    seconds = np.exp(intensity - rng.normal(0, 0.25, (500, 1)) + rng.normal(0, 0.4, (500, 15)))
    person, item = np.indices(seconds.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": person, "item": item, "rt": np.minimum(seconds, 4).round().ravel()})
    frame["resp"] = rng.integers(2, size=len(frame))

    data = read(frame, time_limit=4)
    fit = irt.calibrate(data, irt.Model(response=None), sampler=irt.Laplace(), seed=1, progress=False)

    assert set(data.times.seconds[data.times.censored]) == {3.5}
    assert fit.items["time_discrimination"].mean() == pytest.approx(1 / 0.4, abs=0.08)
    assert fit.items["time_intensity"].mean() == pytest.approx(intensity.mean(), abs=0.025)
    assert irt.checks.posterior_predictive(fit, draws=30).verdict == "ok"
    np.testing.assert_array_equal(fit.bank().time_limits, 4)
    scores = [fit.bank().score(cells)["speed"] for cells in (data, read(frame))]
    np.testing.assert_allclose(*scores)


def test_the_last_step_before_a_declared_limit_is_not_taken_for_another_limit():
    frame = to_step(frame_of(30), 10)

    assert "pile up" not in repr(read(frame, time_limit=50).audit())
    assert "pile up" in repr(read(frame.assign(rt=frame["rt"].clip(upper=30)), time_limit=50).audit())


def test_a_default_fit_of_rounded_times_covers_the_time_discriminations():
    frame, options = to_step(frame_of(1.3), 1), {"sampler": irt.Laplace(), "seed": 1, "progress": False}

    fit, naive = (irt.calibrate(read(frame, time_resolution=step), MODEL, **options) for step in (None, 0))

    errors, naive_errors = (
        (one.items["time_discrimination"] - 1 / 0.3) / one.items["time_discrimination_sd"]
        for one in (fit, naive)
    )
    assert errors.abs().max() < 2.5 < naive_errors.abs().max()
    assert "rounded to 1 s" in repr(fit)
    assert set(fit.predict(20, seed=1).to_frame()["rt"] % 1) == {0}
    assert irt.checks.time_item_fit(fit).verdict == irt.checks.rapid_guessing(fit).verdict == "ok"
    with pytest.raises(irt.DataError, match="rounded to 1 s, and Gibbs"):
        irt.calibrate(fit.data, MODEL, sampler=irt.Gibbs())
    with pytest.raises(irt.DataError, match="different steps"):
        irt.compare_models([fit, naive])


@pytest.fixture(scope="module")
def paged():
    frame = frame_of(30, persons=60)
    frame["page"] = np.tile([0, 0, 0, 0, 1, 1, 1, 2, 3, 3, 3, 3], 60)
    return frame, frame.groupby(["id", "page"])["rt"]


@pytest.mark.parametrize(
    ("held", "options"),
    [
        (lambda times: times.transform("sum"), {"screens": "page"}),
        (lambda times: times.transform("sum"), {"screens": "auto"}),
        (
            lambda times: times.transform("sum").where(times.cumcount(ascending=False) == 0),
            {"screens": "page"},
        ),
        (lambda times: times.transform("mean"), {"screens": "auto", "screen_time": "share"}),
        (lambda times: times.obj, {"screens": "page", "screen_time": "share"}),
    ],
)
def test_a_screens_time_is_kept_once(paged, held, options):
    frame, times = paged

    data = read(frame.assign(rt=held(times)), **options)

    np.testing.assert_allclose(data.time, times.transform("sum").where(times.cumcount() == 0))
    assert not {"untimed_items", "shared_times"} & {finding.kind for finding in data.audit().findings}


def test_the_advice_on_shared_times_can_be_pasted_back(paged):
    frame = paged[0].assign(rt=paged[1].transform("mean"))
    (found,) = (one for one in read(frame).audit().findings if one.kind == "shared_times")

    data = read(frame, **{k: v for advice in found.message.advice for k, v in advice.settings.items()})

    assert data.wide_times().sum(axis=1).to_numpy() == pytest.approx(frame.groupby("id")["rt"].sum())


def test_a_part_of_a_screen_has_no_time(paged):
    frame = paged[0].assign(rt=paged[1].transform("sum")).drop(index=1)

    times = read(frame, screens={"Q00": "a", "Q01": "a"}).wide_times()

    assert times["Q00"].isna().tolist() == [True] + [False] * 59


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"screens": "page"}, "different times.*screen_time='share'"),
        ({"screens": "auto"}, "No two items"),
        ({"screens": "leaf"}, "no item covariate or column 'leaf'"),
        ({"screens": {"Q00": 1, "Q99": 1}}, "unknown items: 'Q99'"),
        ({"screens": 4}, "takes a column"),
        ({"time_resolution": 1}, "no multiple of the 1 s"),
        ({"time_resolution": -1}, "takes 0 or a step"),
    ],
)
def test_mistakes_are_named(paged, options, message):
    with pytest.raises(ValueError, match=message):
        read(paged[0], **options)


def test_a_time_limit_counts_each_screen_once():
    frame = frame_of(30, persons=400, items=8)
    frame["page"] = np.tile([0, 0, 0, 1, 1, 1, 1, 2], 400)
    data = read(frame, screens="page", screen_time="share")
    bank = irt.calibrate(data, MODEL, sampler=irt.Laplace(), seed=1, progress=False).bank()

    limit = irt.timing.time_limit(bank, risk=0.25)

    assert (frame.groupby("id")["rt"].sum() > limit).mean() == pytest.approx(0.25, abs=0.04)
    with pytest.raises(irt.DataError, match=r"'Q02'.*Take whole screens"):
        irt.timing.time_limit(bank, items=["Q00", "Q01"])
    with pytest.raises(irt.DataError, match="a screen at a time"):
        irt.timing.speededness(bank, data, 300)
