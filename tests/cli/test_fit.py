import inspect
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import irtempo as irt
from irtempo.cli.fit import FILES, OCCASIONAL
from irtempo.cli.folders import RECORD, published
from irtempo.data.io.files import write_text
from irtempo.model import Part, ResponseModel, TimeModel
from irtempo.other_models import Standalone
from irtempo.samplers.gibbs.accelerated.chain import Chain

pytestmark = pytest.mark.usefixtures("examples")

SHORT = "fit data/class.csv --out out --guessing 0.2 --sampler gibbs --chains 2 --draws 30 --tune 20 --seed 1"


def interrupt(*_, **__):
    raise KeyboardInterrupt


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.fixture
def earlier():
    Path("out").mkdir()
    with published(Path("out"), dict.fromkeys(FILES, partial(write_text, "earlier"))):
        pass
    return contents()


@pytest.fixture
def asked(run, monkeypatch):
    """What a line passes to `calibrate`."""

    def asked(options):
        calls = []
        monkeypatch.setattr(
            "irtempo.calibration.calibrate",
            lambda data, model, **rest: interrupt(calls.append({"data": data, "model": model, **rest})),
        )
        run(f"fit data/exam.csv --out out {options}", code=130)
        return calls[0]

    return asked


def test_an_unconverged_fit_is_written_whole_and_has_its_own_status(run):
    output = run(f"{SHORT} --time-allowed 900 --title Fractions", code=3)

    assert sorted(contents()) == sorted({*FILES, "bank.json", RECORD} - {*OCCASIONAL})
    assert output.count("NOT converged") == 1
    assert "leave --draws unset, or raise --max-draws." in output
    table = output[output.index("ability, speed") : output.index("To repeat")]
    assert max(map(len, table.splitlines())) <= 100
    assert b"Fractions" in contents()["report.html"]
    fit = irt.load("out/fit.nc")
    assert (fit.seed, fit.sampler) == (1, irt.Gibbs(chains=2, draws=30, tune=20))
    for name in ("items", "persons", "correlations"):
        table = getattr(fit, name).select_dtypes("number")
        written = pd.read_csv(f"out/{name}.csv", index_col=0)[table.columns]
        pd.testing.assert_frame_equal(written, table, rtol=1e-5, check_dtype=False)


def test_a_converged_quiet_fit_prints_nothing(run):
    irt.read("data/class.csv").subset(items=[f"Q{k}" for k in range(1, 9)]).to_frame().to_csv(
        "few.csv", index=False
    )

    assert run('fit few.csv --out out --response none --sampler "gibbs(thin=3)" --seed 1 --quiet') == ""
    assert irt.load("out/fit.nc").convergence.ok


@pytest.mark.parametrize("during", [(Chain, "sample"), (irt.Fit, "save")])
def test_ctrl_c_leaves_an_earlier_result_untouched(run, earlier, monkeypatch, during):
    monkeypatch.setattr(*during, interrupt)

    run(SHORT, code=130)

    assert contents() == earlier


def test_ctrl_c_that_numba_wraps_is_still_ctrl_c(run, monkeypatch):
    def wrapped(*_, **__):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("irtempo.calibration.calibrate", wrapped)

    assert run(SHORT, code=130) == ""


def test_ctrl_c_in_the_report_keeps_the_new_fit_and_no_stale_page(run, earlier, monkeypatch):
    monkeypatch.setattr("irtempo.reporting.report", interrupt)

    assert "irtempo report" in run(SHORT, code=130)
    assert sorted(contents()) == sorted({*FILES[:-1], "bank.json", RECORD} - {*OCCASIONAL})
    assert b"earlier" not in contents().values()


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", irt.Model()),
        ("--response graded --time none", irt.Model(response=irt.Graded(), time=None)),
        ('--time "Lognormal(loadings=True)"', irt.Model(time=irt.Lognormal(loadings=True))),
        ("--response logistic --guessing 0", irt.Model(response=irt.Logistic(parameters=2))),
        ('--guessing "Beta(5, 20)"', irt.Model(response=irt.NormalOgive(guessing=irt.Beta(5, 20)))),
        (
            '--response "multidimensional({a: [I01], b: [I02]}, link=logit)"',
            irt.Model(response=irt.Multidimensional({"a": ["I01"], "b": ["I02"]}, link="logit")),
        ),
        (
            '--item-domain "ItemDomain(prior=InverseWishart(df=6))" --coordinates paper',
            irt.Model(item_domain=irt.ItemDomain(prior=irt.InverseWishart(df=6), coordinates="paper")),
        ),
        (
            "--persons-file data/people.csv --group school --covariate age",
            irt.Model(population=irt.Population(groups="school", covariates="age")),
        ),
        ("--model thissen", irt.Thissen()),
        ('--model "trade-off(condition=block)"', irt.TradeOff(condition="block")),
        ("--model van-der-linden-2007", irt.Model.van_der_linden_2007()),
        ("--anchors data/bank.json", irt.Model(response=irt.NormalOgive(guessing=0.2))),
    ],
)
def test_options_name_any_model(asked, options, model):
    assert asked(options)["model"] == model


BUILT_IN = {
    flag: sorted(
        kind.__name__
        for kind in Part.registry.values()
        if issubclass(kind, base) and not inspect.isabstract(kind) and kind.__module__.startswith("irtempo")
    )
    for flag, base in {"--response": ResponseModel, "--time": TimeModel, "--model": Standalone}.items()
}


@pytest.mark.parametrize(("flag", "name"), [(flag, name) for flag in BUILT_IN for name in BUILT_IN[flag]])
def test_every_model_can_be_chosen_and_meets_the_data(asked, flag, name):
    halves = [", ".join(f"I{k:02}" for k in range(first, 25, 2)) for first in (1, 2)]
    settings = {"Multidimensional": f"({{a: [{halves[0]}], b: [{halves[1]}]}})"}.get(name, "")

    pd.read_csv("data/exam.csv").eval("condition = index % 2").to_csv("data/exam.csv", index=False)

    call = asked(f'{flag} "{name.lower()}{settings}"')

    model = call["model"].given(call["data"], None).model
    assert type(getattr(model, flag[2:]) if flag != "--model" else model).__name__ == name


def test_terms_are_chosen_with_their_settings_and_in_order(asked, run):
    @dataclass(frozen=True)
    class LateShift(irt.Term):
        column: str
        after: int = 6
        changes = ("difficulty",)

        def equations(self):
            return []

        def changed(self, items, cell, xp):
            return {"difficulty": items["difficulty"]}

    model = asked('--term "late-shift(home.language, after=3)" --term "LateShift(school)"')["model"]

    assert model == irt.Model(terms=[LateShift("home.language", 3), LateShift("school")])
    assert "LateShift" in run("fit data/exam.csv --out out --term nonsense", code=1)
    assert "column, after" in run("fit data/exam.csv --out out --term late-shift", code=1)


def test_options_set_the_sampler(asked):
    sampler = asked("--max-draws 50 --target-accept 0.9 --cores 1")["sampler"]

    assert sampler == irt.NUTS(max_draws=50, target_accept=0.9, cores=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            "--response rasch",
            "Logistic, MixedFormat, Multidimensional, NormalOgive, PartialCredit, none; not 'rasch'",
        ),
        ("--model lognormal", "Thissen, TradeOff, Verhelst, van-der-linden-2007; not"),
        ('--time "lognormal(loading=True)"', "no setting 'loading'. It has loadings."),
        ('--time "lognormal(True"', "--time cannot read"),
        ('--time "lognormal(loadings=1+1)"', "--time cannot read"),
        ('--time "lognormal(loadings=print(1))"', "not 'print'"),
        ('--guessing "Beta(5)"', "alpha, beta"),
        ("--response graded --guessing 0.2", "right-or-wrong"),
        ("--model thissen --guessing 0.2", "--guessing sets a part of the framework"),
        ("--model thissen --sampler gibbs", "Use --sampler NUTS."),
        ("--sampler gibbs --target-accept 0.9", "Gibbs has no setting 'target_accept'"),
        ("--persons-file data/people.csv --covariate school", "list it in --group."),
        ("--time-column none --time-allowed 600", "the data hold no times"),
        ("--time-column none --time weibull", "the data hold none"),
        ("--time-allowed 0", "positive number of seconds"),
        ("--out data/exam.csv/results", "Cannot create the folder"),
        ("--out data --anchors data/items.csv", "would replace"),
    ],
)
def test_mistakes_are_named_before_sampling(run, options, message):
    output = run(f"fit data/exam.csv --out new/out {options}", code=1)

    assert message in output
    assert "Compiling" not in output
    assert not Path("new").exists()


def test_ratings_get_a_pointer(run):
    irt.Model(response=irt.Graded()).simulate(40, 5, seed=1).data.to_frame().to_csv("rated.csv", index=False)

    assert "--response graded" in run("fit rated.csv --out out", code=1)


def test_help_imports_no_pymc():
    command = [sys.executable, "-X", "importtime", "-c", "from irtempo.cli import main; main()", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Calibrate a test" in done.stdout
    assert "typer" in imported
    assert not imported & {"pymc", "pytensor", "numba", "pandas", "distributed"}
