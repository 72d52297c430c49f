"""The verdict's numbers against ArviZ's, and its reasons through saving and loading."""

from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.fit import Convergence
from irtempo.fit.diagnostics import diagnostics
from irtempo.samplers.base import History


@pytest.fixture(scope="module")
def old():
    return irt.load(Path(__file__).with_name("fit_v1.nc"))


def judged(draws, **history):
    posterior = xr.Dataset({"x": (("chain", "draw"), draws)})
    return Convergence.of(xr.DataTree.from_dict({"posterior": posterior}), History(**history))


def reloaded(fit, verdict, folder):
    replace(fit, convergence=verdict).save(folder / "fit.nc")
    return irt.load(folder / "fit.nc").convergence


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 4), st.integers(8, 90), st.sampled_from([0, 1, 9]), st.integers(0, 999))
def test_the_measures_are_those_of_arviz_with_ties_and_odd_lengths(chains, length, digits, seed):
    draws = np.random.default_rng(seed).standard_t(3, (3, chains, length)).cumsum(axis=2).round(digits)
    expected = [[az.rhat(x), az.ess(x), az.ess(x, method="tail", prob=(0.05, 0.95))] for x in draws]
    np.testing.assert_allclose(diagnostics(list(draws)), np.array(expected, dtype=float), rtol=1e-9)


def test_a_chain_that_sticks_in_one_tail_fails_by_its_tail_ess_alone(old, tmp_path):
    draws = np.random.default_rng(0).normal(size=(4, 4000))
    ordered = np.sort(draws)
    rest = np.random.default_rng(1).permuted(ordered[:, :-200], axis=1)
    parts = zip(np.split(rest, 2, axis=1), (ordered[:, -200::2], ordered[:, -199::2]), strict=True)
    verdict = reloaded(old, judged(np.hstack([part for pair in parts for part in pair])), tmp_path)
    row = verdict.table.iloc[0]
    assert row["r_hat"] < 1.01
    assert row["ess"] > 400 > row["ess_tail"]
    assert not verdict.ok
    assert f"(tails {row['ess_tail']:,.0f})" in str(verdict)
    assert judged(draws).ok


def test_the_history_and_a_capped_grid_are_stored_and_told(old, tmp_path):
    draws = np.random.default_rng(0).normal(size=(4, 500))
    history = {"restarts": ("with smaller steps",), "discarded_divergences": 7, "grid_nodes": 512}
    good = reloaded(old, judged(draws, grid_reach=6.5, **history), tmp_path)
    assert good.ok
    assert good.history == History(grid_reach=6.5, **history)
    assert "started again 1 time, with smaller steps, discarding 7 divergences" in str(good)
    assert "512 nodes, out to 6.5 SDs" in good._repr_html_()
    restarted = replace(old, convergence=replace(old.convergence, history=good.history))
    assert irt.plots.worst_traces(restarted).get_supxlabel().endswith("and 1 restart")
    capped = reloaded(old, judged(draws, grid_capped=True, **history), tmp_path)
    assert capped.faults.empty
    assert not capped.ok
    assert "limit of 512 nodes" in str(capped)


def test_a_released_fit_without_tail_ess_keeps_its_verdict(old):
    assert "ess_tail" not in old.convergence.table
    assert "tails" not in old.convergence._repr_html_()
    assert irt.plots.worst_traces(old).axes


def test_a_draw_that_is_nan_is_a_fault():
    draws = np.random.default_rng(0).normal(size=(4, 500))
    draws[1, 7] = np.nan
    assert len(judged(draws).faults) == 1
