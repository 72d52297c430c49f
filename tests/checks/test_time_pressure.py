import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import checks
from irtempo.data.totals import Pressure
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import findings

LIMIT = 560


def hurried(data, limit=LIMIT):
    """Those who would not finish speed up, and end just within the limit."""
    totals = np.bincount(data.person, data.time)
    used = limit * np.random.default_rng(1).uniform(0.95, 1, len(totals))
    return replace(data, time=data.time * np.where(totals > limit, used / totals, 1)[data.person])


@pytest.fixture(scope="module")
def pressed(simulated, calibrated):
    return calibrated(hurried(simulated(200, 15)[1]))


@pytest.mark.parametrize("limit", [None, LIMIT])
def test_a_pile_is_found_with_or_without_the_limit(pressed, limit):
    result, totals = checks.time_pressure(pressed, limit=limit), pressed.data.wide_times().sum(axis=1)
    pile = result.table.loc["pile-up"]

    assert result.verdict == "widespread"
    assert result.statistics["ceiling"] == pytest.approx(LIMIT, rel=0.02)
    assert pile["observed"] == totals.between(pile["start"], pile["end"] + 1e-6).sum()


def test_those_who_ran_out_are_told_from_those_who_gave_up(simulated):
    bank, data = simulated(300, 15)
    in_time = pd.Series(data.time).groupby(data.person).cumsum().to_numpy() <= LIMIT
    gave_up = (data.person < 60) & (data.item > 8)

    assert "stopped" in checks.time_pressure(bank, data.subset(cells=in_time)).flags.index
    assert checks.time_pressure(bank, data.subset(cells=~gave_up)).verdict == "ok"


def test_unlimited_tests_raise_few_alarms():
    model = irt.Model(response=None)
    found = [Pressure.of(model.simulate(n, 12, seed=s).data).found for n in (30, 400) for s in range(50)]

    assert sum(map(bool, found)) <= 3  # the 98th percentile of alarms at 1%


@pytest.mark.parametrize(
    ("limit", "verdict"), [(None, "too short"), (LIMIT, "seems too short"), (2 * LIMIT, "cannot be judged")]
)
def test_the_report_never_calls_a_limit_enough_under_pressure(pressed, limit, verdict):
    few = checks.Checks([checks.rapid_guessing(pressed), checks.anchor_drift(pressed)])
    (found,) = (f for f in findings(Facts(pressed, few, limit)) if f.section == "time")

    assert verdict in found.text
    assert found.attention
    assert "enough" not in found.text


def test_the_bank_and_the_command_carry_the_warning(pressed, run):
    pressed.save("fit.nc")
    pressed.bank().save("bank.json")

    with pytest.warns(irt.IrtempoWarning, match="under time pressure"):
        irt.timing.time_limit(irt.load("bank.json"), items=pressed.data.items[:5])
    for source in "fit.nc", "bank.json":
        assert "cannot show that a limit is enough" in " ".join(run(f"limit {source}").split())
    assert "Time pressure: widespread" in run(f"check fit.nc --time-allowed {LIMIT}")


def test_the_credential_candidates_worked_against_210_minutes(real_data):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        data = irt.read(real_data / "credential.csv.gz", missing_time=0)

    assert Pressure.of(data).ceiling == pytest.approx(210 * 60, rel=0.02)
