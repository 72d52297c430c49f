"""Whether ability is normal.

Estimated items absorb most of a wrong shape, so neither item fit nor a histogram of scores shows it. This is
a score test of what they cannot absorb: each person's score for the shape is regressed on their scores for
the item parameters, with the items' spread as the penalty.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, special

from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, require_settings
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.model import Items, ResponseModel
from irtempo.model.shape import FEATURES, Shape
from irtempo.persons import Posterior
from irtempo.persons.ability import AbilityPrior
from irtempo.persons.compiled import response_table

FEWEST_PERSONS, MOST_PERSONS, MOST_CELLS = 100, 5000, 300_000
MOST_PARAMETERS = 1500
SIGNS = {
    "skew": (0.15, "skewed towards high values", "skewed towards low values"),
    "tails": (0.1, "heavier in its tails than a normal curve", "lighter in its tails than a normal curve"),
    "middle_gap": (0.25, "flat or split in the middle", "heaped up in the middle"),
}
"""For each feature tested: the least size that matters, and the words for either direction."""

MOST_DUE_TO_GUESSING = 0.5
_STEP, _VALUES_AT_ONCE = 1e-4, 2**22
_LINKS = {"discrimination": (np.log, np.exp), "guessing": (special.logit, special.expit)}


class _Column(NamedTuple):
    """An estimated parameter of every item, or one entry of a vector: a step in it, and its prior."""

    moved: Items
    free: NDArray[np.bool_]
    deviations: NDArray
    variance: float


@check("Normal ability")
def ability_distribution(source: Source, data: ResponseData | None = None, *, fdr: float = FDR) -> Check:
    """Test whether ability is skewed, heavy-tailed or bimodal, given any covariates and groups of the fit.

    Many persons at one low level look just like guessing, which then takes the place of difficulty. That is
    flagged too, because such data cannot show by themselves which of the two it is.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    fdr
        The level of the three tests together.

    Returns
    -------
    Check
        By feature of `ability_shape`: a first `estimate` with `estimate_sd`, and `z`, `p` and `flagged`.
        `statistics` has the share of the variance in the items' proportions correct that is
        `due_to_guessing`, if guessing was estimated.
    """
    require_settings(fdr, "auto")
    subject = Subject.of(source, data)
    response = subject.response
    if response.dimensions:
        raise NotCheckable("This check needs a single ability.")
    if subject.bank.cohort.shape is not None:
        raise NotCheckable(
            "The model estimates the distribution of ability, and does not take it to be normal."
        )
    rows = np.flatnonzero(subject.cells.answer_counts > 1)
    if len(rows) < FEWEST_PERSONS:
        raise NotCheckable(
            f"The shape of a distribution needs at least {FEWEST_PERSONS} persons with answers."
        )
    most = np.clip(MOST_CELLS * len(rows) // len(subject.cells.answers.item), FEWEST_PERSONS, MOST_PERSONS)
    estimate, sd = _one_step(subject, np.sort(np.random.default_rng(0).permutation(rows)[:most]))
    p = 2 * special.ndtr(-np.abs(estimate / sd))
    flagged = (p <= fdr / len(SIGNS)) & (np.abs(estimate) >= [size for size, *_ in SIGNS.values()])
    table = pd.DataFrame(
        {"estimate": estimate, "estimate_sd": sd, "z": estimate / sd, "p": p, "flagged": flagged},
        pd.Index([*SIGNS], name="feature"),
    )
    statistics, said = _due_to_guessing(subject, response), []
    if flagged.any():
        feature = table["z"].abs()[flagged].idxmax()
        said.append(f"Ability is not normal: it is {SIGNS[str(feature)][1 + int(table['z'][feature] < 0)]}.")
    if (share := statistics.get("due_to_guessing", 0)) > MOST_DUE_TO_GUESSING:
        said.append(
            f"Guessing, not difficulty, explains {share:.0%} of how the items differ in proportion correct. "
            "That is what a skewed ability does, with many persons at one low level."
        )
    if not said:
        return Check(
            Verdict.OK, "The answers agree with a normal distribution of ability.", table, {}, statistics
        )
    advice = (
        " Item parameters and extreme scores can then be far outside their intervals. To estimate the "
        "distribution, fit with irt.Population(shape='flexible'), or --shape flexible on the command line."
    )
    return Check(Verdict.WIDESPREAD, " ".join(said) + advice, table, {}, statistics)


def _one_step(subject: Subject, rows: NDArray) -> tuple[NDArray, NDArray]:
    """One step of Fisher scoring from a normal shape, for each feature alone, and its standard error."""
    columns = list(_estimated(subject))
    if (count := sum(int(column.free.sum()) for column in columns)) > MOST_PARAMETERS:
        raise NotCheckable(
            f"This check allows for at most {MOST_PARAMETERS:,} item parameters, not {count:,}."
        )
    known = subject.posterior(subject.cells.take(rows), subject.cohort.of(rows)).without_times
    scores = np.hstack(list(_scores(subject, known, columns)))
    if subject.fit is not None:
        scores *= subject.fit.problem.counted[rows, None]
    shape, rest = scores[:, : len(SIGNS)], scores[:, len(SIGNS) :]
    # The mean of each parameter is free, as are the mean and SD of ability.
    blocks = [(np.eye(len(c.deviations)) - 1 / len(c.deviations)) / c.variance for c in columns]
    prior = linalg.block_diag(np.zeros((2, 2)), *blocks)
    pull = np.concatenate([np.zeros(2), *(c.deviations / c.variance for c in columns)])
    slopes = linalg.solve(rest.T @ rest + prior + 1e-4 * np.eye(len(prior)), rest.T @ shape, assume_a="pos")
    unabsorbed = shape - rest @ slopes
    information = (unabsorbed**2).sum(axis=0) + (slopes * (prior @ slopes)).sum(axis=0)
    return (unabsorbed.sum(axis=0) + pull @ slopes) / information, information**-0.5


def _estimated(subject: Subject) -> Iterator[_Column]:
    if subject.fit is None:
        return
    parameters = subject.bank.parameters
    for name in subject.response.names:
        link, inverse = _LINKS.get(name, (np.asarray, np.asarray))
        with np.errstate(divide="ignore", invalid="ignore"):  # guessing that is fixed at 0
            values, draws = link(parameters[name]), link(subject.fit.draws["posterior"][name].to_numpy())
            varies = (np.ptp(draws, axis=(0, 1)) > 0) & np.isfinite(values)
        for entry in np.ndindex(values.shape[1:]):
            if (free := varies[:, *entry]).any():
                moved, own = values.copy(), values[free, *entry]
                moved[:, *entry] += _STEP
                variance = max(draws[:, :, free, *entry].var(axis=2).mean(), 1e-6)
                yield _Column({**parameters, name: inverse(moved)}, free, own - own.mean(), variance)


def _scores(subject: Subject, known: Posterior, columns: list[_Column]) -> Iterator[NDArray]:
    """Persons x parameters, for the shape, the mean and SD of ability, and then each of the `columns`."""
    cells, response, pooled = known.cells, subject.response, known.cohort.pooled()
    (person, slot, category), grid = cells.answers, known.resolving_grid
    nodes, prior = grid.nodes, AbilityPrior.given_times(known.cohort, known.given_times)
    masses = special.softmax(known.curves.log_likelihood(cells, grid) + prior.log_density(nodes), axis=1)
    base = np.log(response_table(response, known.items, nodes))

    def of_answers(items: Items, abilities: NDArray) -> NDArray:
        change = (np.log(response_table(response, items, abilities)) - base) / _STEP
        table, row = np.nan_to_num(change).reshape(-1, len(nodes)), category * np.intp(cells.items) + slot
        blocks = cells.persons * len(table) // _VALUES_AT_ONCE + 1
        parts = []
        for some in np.array_split(np.arange(cells.persons), min(blocks, cells.persons)):
            own = slice(*np.searchsorted(person, [some[0], some[-1] + 1]))
            parts.append((masses[some] @ table.T)[person[own] - some[0], row[own]])
        return np.concatenate(parts)

    steps = (
        Shape(_STEP * np.equal([*FEATURES], name), pooled.ability_mean, pooled.ability_sd) for name in SIGNS
    )
    for abilities in (*(step.ability(nodes) for step in steps), nodes + _STEP, nodes * (1 + _STEP)):
        yield np.bincount(person, of_answers(known.items, abilities), cells.persons)[:, None]
    for column in columns:
        place, each = np.cumsum(column.free) - 1, of_answers(cells.parameters(column.moved), nodes)
        item, matrix = cells.item_of(slot), np.zeros((cells.persons, len(column.deviations)))
        np.add.at(matrix, (person, place[item]), each * column.free[item])
        yield matrix


def _due_to_guessing(subject: Subject, response: ResponseModel) -> dict[str, float]:
    """The share of the variance between items in proportion correct that goes with equal guessing."""
    if not response.guessing_prior or subject.fit is None:
        return {}
    parameters, cohort = subject.bank.parameters, subject.bank.cohort
    if (free := subject.estimated("guessing") & (parameters["guessing"] > 0)).sum() < 5:
        return {}
    abilities = cohort.ability_mean + cohort.ability_sd * special.ndtri((np.arange(50) + 0.5) / 50)
    own = {name: parameters[name][free] for name in response.names}
    equal = own | {"guessing": np.full(free.sum(), own["guessing"].mean())}
    right, without = (response_table(response, items, abilities)[1].mean(axis=1) for items in (own, equal))
    noise = np.mean(right * (1 - right) / subject.by_item.count(subject.data.response)[free])
    return {"due_to_guessing": float(max(right.var() - without.var(), 0) / (right.var() + 4 * noise))}
