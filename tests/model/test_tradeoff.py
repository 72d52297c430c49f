"""The trade-off's likelihood, hierarchy and simulator. Nothing here is compiled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import stats

import irtempo as irt
from irtempo.data import Status
from irtempo.model import NUMPY, Part

THREE = {"fast": (-0.5, 0.3), "plain": (0.1, 0.0), "slow": (0.4, -0.3)}


def test_grouped_trials_have_the_likelihood_of_the_single_ones():
    model, rng = irt.TradeOff(response=irt.NormalOgive(guessing=0.25)), np.random.default_rng(1)
    data, truth = model.simulate(5, 3, trials=4, seed=1)
    late, untimed, unanswered = data.time > 50, *(rng.random((2, len(data.item))) < 0.1)
    data = replace(
        data,
        time=np.where(untimed, np.nan, np.minimum(data.time, 50)),
        response=np.where(unanswered, np.nan, data.response),
        status=np.where(late, Status.TIMED_OUT, Status.ANSWERED),
    )
    unit, (ability, speed) = 2 * data.person + model.conditions(data)[0], rng.normal(0, 0.5, (2, 10))
    item = truth.items.iloc[data.item]
    chance = 0.25 + 0.75 * stats.norm.cdf(item["discrimination"] * (ability[unit] - item["difficulty"]))
    time = stats.lognorm(1 / item["time_discrimination"], scale=np.exp(item["time_intensity"] - speed[unit]))
    terms = (
        stats.bernoulli(chance).logpmf(data.response),
        np.where(late, time.logsf(data.time), time.logpdf(data.time)),
    )

    items = {name: column.to_numpy() for name, column in truth.items.items()}
    assert late.any()
    assert_allclose(
        model.log_likelihood(items, ability, speed, data, unit, NUMPY), np.nansum(terms), rtol=1e-7
    )


def test_the_declared_hierarchy_is_the_stated_one():
    """However they are centred, the person variables have the normal density of means plus deviations."""
    model, rng = irt.TradeOff(), np.random.default_rng(1)
    pymc = model.to_pymc(model.simulate(4, 3, conditions=THREE, trials=20, seed=1).data)
    sizes, point, persons = {"person": 4, "item": 3, "contrast": 2}, {}, []
    for rv, value in pymc.rvs_to_values.items():
        dims = pymc.named_vars_to_dims.get(rv.name, ())
        point[value.name] = rng.normal(-0.3, 0.4, [sizes[dim] - ("zerosum" in value.name) for dim in dims])
        persons += [rv] * ("person" in dims)
    variables = [*pymc.free_RVs, *pymc.deterministics]
    function = pymc.compile_fn(
        [pymc.logp(persons), *pymc.replace_rvs_by_values(variables)],
        inputs=pymc.value_vars,
        mode=Mode(linker="py", optimizer=None),
    )

    def both_densities():
        point.update({rv.name: rng.normal(size=point[rv.name].shape) for rv in persons})
        logp, *found = function(point)
        v = {variable.name: x for variable, x in zip(variables, found, strict=True)}

        def covariance(prefix, correlation):
            sd = np.array([v[f"{prefix}_ability_sd"], v[f"{prefix}_speed_sd"]])
            return np.outer(sd, sd) * np.where(np.eye(2), 1, correlation)

        between, total, net = v["ability_speed_correlation"]
        effects = np.array([v["ability_effect"], v["speed_effect"]])
        within = covariance("within", net) + np.cov(effects)
        assert_allclose(effects.sum(axis=1), 0, atol=1e-12)
        assert_allclose(total, within[0, 1] / np.sqrt(within[0, 0] * within[1, 1]))
        assert_allclose(v["trade_off_slope"], within[0, 1] / within[1, 1])
        joint = np.kron(covariance("population", between), np.ones((3, 3))) + np.kron(
            covariance("within", net), np.eye(3)
        )
        states = np.hstack([v["condition_ability"], v["condition_speed"]])
        return logp, stats.multivariate_normal(effects.ravel(), joint).logpdf(states).sum()

    assert_allclose(*np.subtract(both_densities(), both_densities()))  # the Jacobian cancels


def test_simulated_conditions_shift_accuracy_and_time():
    items = pd.DataFrame({"discrimination": [1.0, 1.0], "difficulty": 0.0, "time_intensity": 0.0})
    data = irt.TradeOff().simulate(4000, items, conditions=THREE, trials=2, seed=1).data
    frame = data.to_frame().assign(log=np.log(data.time)).groupby("condition")
    ability, speed = np.transpose([*THREE.values()])
    assert_allclose(frame["resp"].mean(), stats.norm.cdf(ability / np.sqrt(1 + 0.8**2 + 0.4**2)), atol=0.02)
    assert_allclose(frame["log"].mean(), -speed, atol=0.02)


def test_anchors_are_held_fixed_and_free_the_means():
    model = irt.TradeOff()
    data, truth = model.simulate(6, 4, seed=1)
    bank = irt.ItemBank.from_frame(truth.items.head(2), response=model.response, population_speed_sd=0.3)
    assert_allclose(
        model.given(data, bank).known["difficulty"], [*truth.items["difficulty"][:2], np.nan, np.nan]
    )
    assert {"population_ability_mean", "population_speed_mean"} <= {
        *model.to_pymc(data, anchors=bank).named_vars
    }
    assert "population_ability_mean" not in model.to_pymc(data).named_vars


def test_unsuitable_conditions_and_settings_are_refused():
    data = irt.TradeOff().simulate(6, 4, seed=1).data
    hurried = (data.columns["condition"] == "speed").to_numpy()
    refusals = {
        "needs 2 to 50 conditions": data.subset(cells=hurried),
        "nothing varies within persons": data.subset(cells=hurried == (data.person < 3)),
        "is blank in 24 cells, as for person 'P1'": replace(
            data, columns=data.columns[hurried].reindex(data.columns.index)
        ),
        "no column 'condition'.*They have 'block'": replace(
            data, columns=data.columns.set_axis(["block"], axis=1)
        ),
    }
    for message, unsuitable in refusals.items():
        with pytest.raises(irt.DataError, match=message):
            irt.calibrate(unsuitable, irt.TradeOff())
    for response in irt.NormalOgive(), irt.Logistic(parameters=1), irt.Graded():
        with pytest.raises(ValueError, match="fixed guessing"):
            irt.TradeOff(response=response)


def test_settings_survive_storage():
    model = irt.TradeOff(condition="deadline", response=irt.Logistic(guessing=0.5))
    assert Part.from_dict(model.to_dict()) == model
    assert "in each 'deadline'" in str(model)
