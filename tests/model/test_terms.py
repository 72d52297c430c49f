"""Terms written outside the package, from the likelihood to the report."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.bank import Alignment
from irtempo.data import Status
from irtempo.fit.persons import scores
from irtempo.model.cells import Cells
from irtempo.model.item_table import items_from_columns
from irtempo.model.layout import cells_of
from irtempo.persons import Grid, posterior

OGIVE = irt.NormalOgive(guessing=0)
pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


class Stated(irt.Term):
    def equations(self):
        return [type(self).__name__]


class Slower(Stated):
    linked = (irt.Parameter("slower", typical=(0.4, 0.1)),)
    reads, changes = ("answer",), ("time_intensity",)

    def changed(self, items, cell, xp):
        return {"time_intensity": items["time_intensity"] + items["slower"] * (cell["answer"] == 1)}


@dataclass(frozen=True)
class Tiring(Stated):
    unit: float = 10.0
    common = (irt.Parameter("tiring", typical=(0.8, 0)),)
    reads, changes = ("position",), ("difficulty",)

    def changed(self, items, cell, xp):
        return {"difficulty": items["difficulty"] + items["tiring"] * cell["position"] / self.unit}


class Hasty(Stated):
    common = (irt.Parameter("haste", typical=(1.0, 0)),)
    reads, changes = ("seconds",), ("difficulty",)

    def features(self, cell):
        return {"fast": cell["seconds"] < 25}

    def changed(self, items, cell, xp):
        return {"difficulty": items["difficulty"] + items["haste"] * cell["fast"]}


class Translated(Stated):
    common = (irt.Parameter("blunting", "log", typical=(-0.4, 0)),)
    reads, changes = ("language",), ("discrimination", "time_discrimination")

    def changed(self, items, cell, xp):
        return {name: items[name] * items["blunting"] ** (cell["language"] == "cy") for name in self.changes}


class Clicks(Stated):
    linked = (irt.Parameter("click_rate", "log"),)
    reads = ("clicks",)

    def log_likelihood(self, items, cell, xp):
        rate = items["click_rate"]
        return cell["clicks"] * xp.log(rate) - rate - special.gammaln(cell["clicks"] + 1)


def simulated(terms, persons=12, items=6, **options):
    """Where `Clicks` is among the terms, their counts are added afterwards."""
    people = pd.DataFrame({"language": np.resize(["en", "cy", "en"], persons)})
    model = irt.Model(response=OGIVE, terms=[term for term in terms if not term.has_likelihood])
    data, truth = model.simulate(people, items, ability_speed_correlation=0.5, seed=1, **options)
    truth.items["click_rate"] = rate = np.linspace(1, 4, items)
    clicks = np.random.default_rng(1).poisson(rate[data.item])
    data = replace(data, columns=data.columns.assign(clicks=clicks).drop(columns="language", errors="ignore"))
    return replace(model, terms=terms), replace(data, covariates=people.set_axis(data.persons)), truth


def bank_of(model, truth):
    population = {"population_speed_sd": 0.25, "ability_speed_correlation": 0.5}
    table = truth.items[list(model.item_names)]
    return irt.ItemBank.from_frame(table, response=OGIVE, terms=model.terms, **population)


def log_cells(data, items, ability, speed):
    """Every term above written out by hand, for cells along the last axis. An absent one has no effect."""
    own = items.iloc[data.item]

    def get(name, default=0.0):
        return own[name].to_numpy() if name in own else default

    factor = np.where(data.covariates["language"].to_numpy()[data.person] == "cy", get("blunting", 1.0), 1)
    position = np.asarray(data.columns.get("position", 0))
    b = get("difficulty") + get("tiring") * position / 10 + get("haste") * (data.time < 25)
    z = factor * get("discrimination") * (ability - b)
    answers = np.where(np.isnan(data.response), 0, special.log_ndtr(np.where(data.response == 1, z, -z)))
    median = np.exp(get("time_intensity") + get("slower") * (data.response == 1) - speed)
    time = stats.lognorm(1 / (factor * get("time_discrimination")), scale=median)
    late = time.logsf(data.time)
    if "slower" in own:  # the answer that never came
        if_right = stats.lognorm.logsf(data.time, time.args[0], scale=median * np.exp(get("slower")))
        late = np.logaddexp(special.log_ndtr(-z) + late, special.log_ndtr(z) + if_right)
    times = np.where(data.status == Status.TIMED_OUT, late, time.logpdf(data.time))
    clicks = stats.poisson.logpmf(data.columns["clicks"], get("click_rate")) if "click_rate" in own else 0
    return answers + times + clicks


def brute_force(data, items):
    z = np.linspace(-7, 7, 71)
    prior = stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).logpdf(np.dstack(np.meshgrid(z, z)))
    cells = log_cells(data, items, z[:, None, None], 0.25 * z[:, None])
    by_person = cells @ np.equal.outer(data.person, np.arange(len(data.persons)))
    return special.logsumexp(by_person + prior[..., None], axis=(0, 1)) + 2 * np.log(0.2)


COMBINATIONS = {
    "answer": [Slower()],
    "seconds": [Hasty(), Tiring()],
    "all": [Slower(), Tiring(), Translated(), Clicks()],
}


@pytest.mark.parametrize("options", [{}, {"design": 4, "time_limit": 70}], ids=["complete", "censored"])
@pytest.mark.parametrize("terms", COMBINATIONS.values(), ids=COMBINATIONS)
def test_the_integrated_likelihood_is_that_of_brute_force(terms, options):
    model, data, truth = simulated(terms, **options)
    expected, bank = brute_force(data, truth.items[list(model.item_names)]), bank_of(model, truth)
    rows, backwards = np.arange(3, 9), data.subset(items=data.items[::-1])
    error = 0.005 if options and Slower() in terms else 1e-5  # unknown answers have no exact closed form

    for cells in cells_of(terms, data, bank.parameters), Alignment(bank, backwards).whole():
        for grid in None, Grid.standard(7, 96):
            known = posterior(model, bank.parameters, truth.cohort, cells.take(rows), grid=grid)
            np.testing.assert_allclose(known.log_evidence, expected[rows], atol=error)


@pytest.mark.parametrize("marginal", [True, False])
def test_both_pymc_forms_have_that_likelihood(marginal):
    import pymc as pm

    model, data, truth = simulated(COMBINATIONS["all"])
    items, graph = truth.items[list(model.item_names)], model.to_pymc(data, marginal=marginal)
    values = {**items, **truth.persons[["ability", "speed"]], **truth.population}
    given = {graph[name]: np.asarray(value) for name, value in values.items() if name in graph.named_vars}
    observed = [pm.logp(rv, graph.rvs_to_values[rv], warn_rvs=False) for rv in graph.observed_RVs]

    total = sum(map(np.sum, evaluate([*graph.potentials, *observed], given)))

    traits = (truth.persons[name].to_numpy()[data.person] for name in ("ability", "speed"))
    expected = brute_force(data, items) if marginal else log_cells(data, items, *traits)
    assert total == pytest.approx(expected.sum(), abs=1e-4)


@pytest.mark.parametrize("term", [Slower(), Hasty()])
def test_times_do_not_leak_into_scores(term):
    model, data, truth = simulated([term], 40, 10)
    other = replace(data, time=data.time * np.random.default_rng(2).uniform(0.6, 1.6, len(data.time)))
    bank, draws = bank_of(model, truth), [items_from_columns(truth.items, model.item_names)]

    pd.testing.assert_series_equal(bank.score(data)["score"], bank.score(other)["score"])
    pd.testing.assert_frame_equal(*(scores(model.given(d), draws) for d in (data, other)))
    assert not np.allclose(*(bank.score(d, use_times=True)["ability"] for d in (data, other)))


def test_checks_find_dependence_only_where_the_term_is_left_out():
    model, data, truth = simulated([Slower(), Tiring()], 400, 12)
    plain = bank_of(replace(model, terms=[]), truth)

    results = irt.checks.run_all(bank_of(model, truth), data, suspected=data.items[::3])

    assert set(results.summary["verdict"].drop("posterior_predictive")) == {"ok"}
    assert irt.checks.conditional_independence(plain, data).verdict != "ok"


@pytest.fixture(scope="module")
def fitted():
    model, data, truth = simulated([Slower(), Tiring()], 300, 10)
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False), truth


def test_a_fit_recovers_the_terms_and_keeps_them_in_its_files(fitted, tmp_path):
    fit, truth = fitted
    errors = (fit.items["slower"] - truth.items["slower"]) / fit.items["slower_sd"]
    tiring = fit.hyperparameters.loc["common_tiring"]
    fit.save(tmp_path / "fit.nc")
    fit.bank().save(tmp_path / "bank.json")

    assert errors.abs().max() < 3
    assert 0.4 < tiring["estimate_low"] < 0.8 < tiring["estimate_high"]
    assert irt.load(tmp_path / "fit.nc").model == fit.model
    for bank in irt.load(tmp_path / "fit.nc").bank(), irt.load(tmp_path / "bank.json"):
        pd.testing.assert_frame_equal(bank.score(fit.data), fit.bank().score(fit.data))
    np.testing.assert_allclose(fit.bank().score(fit.data)["score"], fit.persons["score"], atol=0.08)
    assert irt.checks.posterior_predictive(fit, draws=30).verdict == "ok"


def test_predictions_follow_the_terms(fitted):
    fit = fitted[0]

    new = fit.predict(persons=2000, seed=1).to_frame()

    logs = np.log(new["rt"]).groupby([new["item"], new["resp"]]).mean().unstack()
    assert (logs[1] - logs[0]).mean() > 0.15  # without the term, the abler are faster
    assert np.polyfit(new["position"], new["resp"], 1)[0] < -0.005


def test_a_bank_file_of_version_2_opens():
    bank = irt.load(Path(__file__).parents[1] / "bank" / "bank_v2.json")

    assert bank.terms == (Slower(), Tiring(unit=5.0))
    assert bank.items["tiring"].tolist() == [0.8, 0.8]


def test_an_edit_of_the_full_model_keeps_the_terms(fitted):
    import pymc as pm

    fit = fitted[0]
    with fit.model.to_pymc(fit.data) as edited:
        pm.Potential("known", pm.logp(pm.Normal.dist(0.1, 0.01), edited["common_tiring"]))

    again = irt.calibrate(
        fit.data, fit.model, pymc_model=edited, sampler=irt.Laplace(), seed=1, progress=False
    )

    assert again.hyperparameters.loc["common_tiring", "estimate"] == pytest.approx(0.1, abs=0.02)
    np.testing.assert_allclose(again.items["slower"], fit.items["slower"], atol=0.02)


def test_anchors_fix_the_terms_too(fitted):
    fit = fitted[0]

    known = fit.model.given(fit.data, fit.bank().subset(fit.data.items[:4])).known

    np.testing.assert_array_equal(known["slower"][:4], fit.bank().parameters["slower"][:4])
    with pytest.raises(irt.DataError, match="estimated with Tiring"):
        irt.Model(response=OGIVE).given(fit.data, fit.bank())


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda fit: irt.cat.Session(fit.bank(), irt.cat.MI(), length=3), "adaptive test.*Tiring.*position"),
        (lambda fit: irt.timing.time_limit(fit.bank()), "Slower.*answer"),
        (lambda fit: irt.timing.speededness(fit.bank(), fit.data, 600), "Speededness"),
        (lambda fit: fit.bank().reliability(), "information.*Tiring"),
        (lambda fit: irt.checks.item_curves(fit.bank()), "item curve.*Tiring"),
        (lambda fit: irt.calibrate(fit.data, fit.model, sampler=irt.Gibbs()), "terms="),
        (lambda fit: fit.bank().score(irt.Model().simulate(5, 10).data), "Tiring reads 'position'"),
        (lambda fit: posterior(fit.model, {}, None, Cells.of(fit.data)), "other terms"),
        (lambda fit: irt.Model(terms=[Clicks()]).simulate(5, 5), "likelihood of its own"),
        (lambda fit: irt.Model(terms=[Translated()]).simulate(5, 5), "reads 'language'"),
        (lambda fit: irt.Model(terms=[Slower(), Hasty()]), "no joint distribution"),
        (lambda fit: irt.Model(terms=[Slower(), Slower()]), "another part"),
        (lambda fit: irt.Model(terms=[Slower()], time=None), "changes 'time_intensity'"),
        (
            lambda fit: replace(fit.model, time=irt.Weibull()).given(
                fit.model.simulate(50, 5, time_limit=30).data
            ),
            "Slower.*timed out",
        ),
        (lambda fit: irt.Model(terms=[Stated()]), "needs both"),
        (lambda fit: irt.Model(terms=[irt.Logistic()], response=irt.Graded()), "one response model"),
    ],
)
def test_what_a_term_cannot_reach_refuses_with_the_reason(fitted, use, reason):
    with pytest.raises(ValueError, match=reason):
        use(fitted[0])


def test_a_term_that_stumbles_on_a_missing_answer_names_the_cell():
    class Careless(Slower):
        def changed(self, items, cell, xp):
            return {"time_intensity": items["time_intensity"] + items["slower"] * cell["answer"]}

    data = irt.Model().simulate(10, 5, seed=1).data
    data.response[7] = np.nan
    with pytest.raises(irt.DataError, match="person 'P02' on item 'I3', where answer is nan"):
        irt.Model(terms=[Careless()]).given(data)


def test_the_list_of_terms_may_hold_the_whole_first_level():
    listed = irt.Model(terms=[irt.Logistic(), irt.Weibull(), Slower()])

    assert listed == irt.Model(response=irt.Logistic(), time=irt.Weibull(), terms=[Slower()])
    assert listed.plugins == (irt.Logistic(), irt.Weibull(), Slower())


def test_the_manuals_term_is_recovered_by_default_and_preferred(run_page):
    page = run_page("docs/terms.md")
    items = page["fit"].items

    assert page["fit"].convergence.ok
    assert (
        (items["wrong_factor"] - page["truth"].items["wrong_factor"]).abs() < 3 * items["wrong_factor_sd"]
    ).all()
    assert page["comparison"].table["clearly_worse"].to_dict() == {"spread": False, "plain": True}
