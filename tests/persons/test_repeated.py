"""Draws of the items that are taken together must each keep their own persons' posterior."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import irtempo as irt
from irtempo.model.cells import Cells
from irtempo.model.item_table import items_from_columns
from irtempo.persons import Grid, posterior
from irtempo.persons.repeated import drawn_persons


@pytest.mark.parametrize(
    "model",
    [irt.Model(), irt.Model(response=irt.Graded(), time=irt.BoxCox()), irt.Model(response=None)],
    ids=["default", "graded Box-Cox", "times"],
)
def test_each_draw_has_the_moments_of_its_own_posterior(model):
    data, _ = model.simulate(6, 8, seed=1)
    cells, given = Cells.of(data), []
    for seed in (1, 2, 3):
        truth = model.simulate(6, 8, seed=seed)[1]
        cohort = replace(
            truth.cohort, speed_mean=np.linspace(-0.2, 0.2, 6) * seed, correlation=0.4 * (seed - 2)
        )
        given.append(
            (
                irt.ItemBank.from_frame(
                    truth.items, response=model.response, time=model.time, population_speed_sd=1
                ).parameters,
                cohort,
                None,
            )
        )
    parts = list(
        drawn_persons(model, iter(given * 600), cells, Grid.standard(7, 96), np.random.default_rng(1))
    )
    assert len(parts) < 100
    for name in parts[0]:
        draws = np.concatenate([part[name] for part in parts]).reshape(600, 3, 6)
        for k, (items, cohort, _) in enumerate(given):
            mean, sd = getattr(posterior(model, items, cohort, cells), name)
            np.testing.assert_allclose((draws[:, k].mean(axis=0) - mean) / sd, 0, atol=4 / 600**0.5)
            np.testing.assert_allclose(draws[:, k].std(axis=0) / sd, 1, atol=0.13)


def test_a_large_pool_with_few_cells_takes_no_more_memory_than_a_few_of_its_tables():
    model, grid = irt.Model(), Grid.standard(7, 96)
    data, truth = model.simulate(100, 3000, design=10, seed=1)
    given = [(items_from_columns(truth.items, model.item_names), truth.cohort, None)] * 20
    parts = drawn_persons(model, iter(given * 2), Cells.of(data), grid, np.random.default_rng(1))
    next(parts)  # which may compile

    tracemalloc.start()
    next(parts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 10 * (2 * 3000 * grid.size * 8)
