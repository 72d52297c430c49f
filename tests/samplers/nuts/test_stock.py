"""NUTS through stock `pm.sample`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo._compiled.tape.recording import Tape

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.Logistic(parameters=1), time=None)
DATA = MODEL.simulate(60, pd.DataFrame({"difficulty": np.linspace(-1.5, 1.5, 8)}), seed=1).data


def test_stock_pymc_gives_an_ordinary_fit_that_agrees_with_ours(tmp_path, monkeypatch):
    ours = irt.calibrate(DATA, MODEL, sampler=irt.NUTS(draws=400), seed=1, progress=False)
    monkeypatch.delattr(Tape, "new")
    sampler = irt.NUTS(backend="pymc", nuts={"max_treedepth": 8}, target_accept=0.9, draws=400, tune=200)
    irt.calibrate(DATA, MODEL, sampler=sampler, seed=1, progress=False).save(tmp_path / "fit.nc")
    stock = irt.load(tmp_path / "fit.nc")

    assert stock.sampler == sampler
    assert stock.convergence.table.ess.min() > 100
    assert irt.compare_samplers(ours, stock).ok
    assert (stock.persons.ability - ours.persons.ability).abs().max() < 0.1
    assert list(stock.items) == list(ours.items)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "stan"}, "backend must be"),
        ({"nuts_sampler": "pymc"}, "need backend="),
        ({"backend": "pymc", "nuts_sampler": "os"}, "must be one of"),
        ({"backend": "pymc", "nuts": {"callback": print}}, "only numbers and words"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        irt.NUTS(**settings)


def test_an_executor_is_refused():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="no executor"):
        irt.calibrate(DATA, MODEL, sampler=irt.NUTS(backend="pymc"), executor=pool, progress=False)
