"""How often a form puts persons on the right side of a cut, and on the same side twice."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.bank.form import Form
from irtempo.bank.standards import Basis, Cuts, Standards
from irtempo.errors import DataError
from irtempo.persons.tails import normal_scores

PATTERNS = 60_000
"""So many are simulated for decisions by `score`, which leaves a standard error of about .001."""

_AT_ONCE = 2**21


def classification(
    bank: ItemBank, cut: Cuts | None = None, items: Any = None, *, by: Basis | None = None
) -> pd.DataFrame:
    """The accuracy and consistency of decisions on a form, over the bank's population.

    Decisions by number right are worked out exactly, as in Lee (2010). Those by the EAP `score` are
    simulated, with a fixed seed.

    Parameters
    ----------
    cut
        An ability, or several by level; by default the bank's own.
    items
        The form, as labels or a mask; by default the whole bank.
    by
        "number_right" or "score", for just that kind of decision. By default both, the bank's own first.

    Returns
    -------
    DataFrame
        By kind of decision and cut, with a row "all levels" if there are several: the cut's `ability` and the
        least `number_right` that reaches it; the `pass_rate` and `true_pass_rate`; the shares of all persons
        who are placed rightly (`accuracy`), too high (`false_positive`) and too low (`false_negative`); and
        the share who are placed alike on two sittings (`consistency`), with Cohen's `kappa`.
    """
    form, standards = Form.of(bank, items, "Classification"), bank.standards
    if cut is not None:
        standards = (
            replace(bank, standards=Standards())
            .with_standards(cut, by=standards.by, below="below all")
            .standards
        )
    if not standards.cuts:
        raise DataError("The bank has no cut score. Give one with " + use(cut=...) + ".")
    bases = dict.fromkeys(
        [standards.by, *get_args(Basis.__value__)] if by is None else [replace(standards, by=by).by]
    )
    nodes, weights = _nodes(form, standards.abilities)
    least, tables = form.least_totals(standards.abilities), {}
    for basis in bases:
        if basis == "number_right":
            totals = form.totals(nodes)
            level = np.searchsorted(least, np.arange(len(totals)), side="right")
            shares = np.eye(len(standards.levels))[level].T @ totals
            twice = shares[:, None] * shares
        else:
            shares, twice = _simulated(form, standards, nodes, weights)
        truth = np.eye(len(standards.levels))[standards.reached(nodes)].T
        tables[basis] = _table(standards, (truth * weights) @ shares.T, twice @ weights)
        if basis == "number_right":
            tables[basis]["number_right"] = pd.Series(least + form.offset, list(standards.cuts))
    return pd.concat(tables, names=["by", "cut"])


def _nodes(form: Form, cuts: NDArray) -> tuple[NDArray, NDArray]:
    """Gauss-Legendre nodes, on panels that end at the cuts, and their shares of the population."""
    grid, cohort = form.population_grid()[0], form.bank.cohort
    edges = np.union1d(grid.nodes[::5], normal_scores(cohort, cuts))
    points, weights = np.polynomial.legendre.leggauss(5)
    half = np.diff(edges)[:, None] / 2
    nodes = (edges[:-1, None] + half * (points + 1)).ravel()
    weights = (half * weights).ravel() * np.exp(
        -(((nodes - cohort.ability_mean) / cohort.ability_sd) ** 2) / 2
    )
    return cohort.ability_at(nodes), weights / weights.sum()


def _simulated(form: Form, standards: Standards, nodes: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """At each node, the chance of each level and of each pair of levels, when scores are EAP."""
    grid, prior = form.population_grid()
    points = form.bank.cohort.ability_at(grid.nodes[::2])
    logs = np.log(form.probabilities(points) + 1e-300)
    steps, base = np.diff(logs, axis=0).reshape(-1, logs.shape[2]), logs[0].sum(axis=0) + np.log(prior[::2])
    below = np.cumsum(form.probabilities(nodes), axis=0)[:-1].transpose(2, 0, 1).astype(np.float32)
    below[below > 1 - 1e-7] = 2  # so that rounding gives no category that an item lacks
    repeats = np.maximum(np.rint(PATTERNS * weights).astype(np.intp), 2)
    node, rng = np.repeat(np.arange(len(nodes)), repeats), np.random.default_rng(0)
    counts = np.zeros((len(standards.levels), len(nodes)))
    for some in np.array_split(node, 1 + len(node) * len(steps) // _AT_ONCE):
        reached = rng.random((len(some), 1, len(form.bank)), np.float32) >= below[some]
        posterior = reached.reshape(len(some), -1) @ steps + base
        posterior = np.exp(np.maximum(posterior - posterior.max(axis=1, keepdims=True), -50))
        np.add.at(counts, (standards.reached(posterior @ points / posterior.sum(axis=1)), some), 1)
    pairs = counts[:, None] * (counts - np.eye(len(counts))[..., None])
    return counts / repeats, pairs / (repeats * (repeats - 1))


def _table(standards: Standards, true_by_given: NDArray, twice: NDArray) -> pd.DataFrame:
    """From the population's shares by true and given level, and by the levels of two sittings."""
    rows, levels = {}, np.arange(len(twice))
    for k, (name, ability) in enumerate(standards.cuts.items()):
        sides = np.array([levels <= k, levels > k], dtype=float)
        joint = sides @ true_by_given @ sides.T
        rates = {"pass_rate": joint[:, 1].sum(), "true_pass_rate": joint[1].sum()}
        rows[name] = (
            {"ability": ability, "number_right": np.nan} | rates | _agreement(joint, sides @ twice @ sides.T)
        )
    if len(rows) > 1:
        rows["all levels"] = _agreement(true_by_given, twice)
    return pd.DataFrame.from_dict(rows, orient="index")


def _agreement(joint: NDArray, twice: NDArray) -> dict[str, float]:
    by_chance = np.sum(twice.sum(axis=0) ** 2)
    return {
        "accuracy": np.trace(joint),
        "false_positive": np.triu(joint, 1).sum(),
        "false_negative": np.tril(joint, -1).sum(),
        "consistency": np.trace(twice),
        "kappa": (np.trace(twice) - by_chance) / (1 - by_chance) if by_chance < 1 - 1e-9 else np.nan,
    }
