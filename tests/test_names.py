"""Public names can be found by Tab, and likely slips name the right call."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import jedi
import pandas as pd
import pytest

import irtempo as irt
from irtempo.model import Part
from irtempo.samplers import import_samplers

DATA = irt.Model().simulate(20, 4, seed=1).data


@pytest.mark.parametrize("path", ["", ".cat", ".checks", ".plots", ".timing"])
def test_every_public_name_completes(path, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    module, project = import_module(f"irtempo{path}"), jedi.Project(Path(irt.__file__).parents[1])
    script = jedi.Script(f"import irtempo as irt\nirt{path}.", project=project)
    assert set(module.__all__) <= {found.name for found in script.complete()} & set(dir(module))
    assert all(hasattr(module, name) for name in module.__all__)


def test_every_part_of_ours_is_public():
    import_samplers()
    import_module("irtempo.other_models.rivals")
    ours = [p for p in Part.registry.values() if p.__module__.startswith("irtempo.")]
    assert {p.__name__ for p in ours if not inspect.isabstract(p)} <= {*dir(irt), *dir(irt.cat)}


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, irtempo; dir(irtempo); assert not {'numpy', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("data, draws=500", "irt.calibrate(data, sampler=irt.NUTS(draws=500))"),
        ("data, n_chains=2", "sampler=irt.NUTS(chains=2)"),
        ("data, random_seed=1", "irt.calibrate(data, seed=1)"),
        ("data, guessing=0", "irt.calibrate(data, irt.Model(response=irt.NormalOgive(guessing=0)))"),
        ("data, groups='school'", "irt.Model(population=irt.Population(groups='school'))"),
        ("data, time=irt.Weibull()", "irt.calibrate(data, irt.Model(time=irt.Weibull()))"),
        ("data, time=None", "irt.calibrate(data, irt.Model(time=None))"),
        ("data, time='rt'", "irt.read(path, time='rt')"),
        ("data, time_unit='ms'", "irt.read(path, time_unit='ms')"),
        ("data, method='laplace'", "sampler=irt.Laplace()"),
        ("data, anchor=1", "'anchors'"),
        ("frame", "irt.calibrate(irt.read(frame))"),
        ("'file.csv'", "irt.calibrate(irt.read('file.csv'))"),
        ("irt.Model(), data", "irt.calibrate(data, model)"),
        ("irt.Model().simulate(9, 3)", "its .data"),
        ("data, irt.Gibbs()", "irt.calibrate(data, sampler=irt.Gibbs())"),
        ("data, irt.Model(), irt.Gibbs(draws=9)", "sampler=irt.Gibbs(...)"),
        ("data, irt.Logistic()", "irt.calibrate(data, irt.Model(response=irt.Logistic()))"),
        ("data, irt.Model", "irt.calibrate(data, irt.Model())"),
        ("data, sampler=irt.NUTS", "sampler=irt.NUTS())"),
        ("data, sampler='gibbs'", "sampler=irt.Gibbs())"),
        ("data, anchors='bank.json'", "irt.load("),
    ],
)
def test_a_slip_in_calibrate_names_the_right_call(slip, meant):
    with pytest.raises(TypeError, match=re.escape(meant)):
        eval(f"irt.calibrate({slip})", {"irt": irt, "data": DATA, "frame": pd.DataFrame()})


def test_slips_on_a_fit_and_on_the_package():
    fit = irt.load(Path(__file__).parent / "fit" / "fit_v1.nc")
    with pytest.raises(AttributeError, match=r"fit\.items"):
        fit.summary()
    with pytest.raises(AttributeError, match=r"fit\.idata\['posterior'\]"):
        _ = fit.posterior
    with pytest.raises(TypeError, match=r"irt\.calibrate\(data\)"):
        irt.fit(DATA)
    with pytest.raises(AttributeError, match=r"irt\.read\(path\)"):
        irt.read_csv("exam.csv")
    assert "summary" not in dir(fit)
    assert "sampler" in inspect.signature(irt.calibrate).parameters
