"""The composite operations behind testlets, guesses, trends and intervals of time, each with a stock form."""

from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from irtempo._compiled import coarse, rapid, testlets, trend
from irtempo._compiled.ability import DOUBLE, SINGLE
from irtempo._compiled.patterns import Products, interval_patterns
from irtempo._compiled.tape import arithmetic
from irtempo._compiled.tape.recording import Recorded, span
from irtempo._compiled.tensors import TENSORS, Fused, once
from irtempo.namespace import Array

STOCK_SPEEDS, STOCK_NODES = 64, 256


class IntervalIntegral(Fused):
    """The three rows that `coarse.interval_integral` finds.

    `person`, `item` and `kind` have an entry for each cell, by person.
    """

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        kinds, prior, evidence, person, _, kind = inputs
        mean, variance = evidence / prior, 1 / prior
        chosen = pt.zeros((mean.shape[0], kinds.shape[1]))[person, kind].inc(1)
        guess = (evidence - chosen @ (kinds[3] * kinds[2])) / (prior + chosen @ kinds[3] ** 2)
        least = pt.minimum(guess, mean - 6 * variance**0.5).min() - (reach := 2 * variance.max() ** 0.5)
        step = (pt.maximum(guess, mean + 6 * variance**0.5).max() + reach - least) / (STOCK_NODES - 1)
        nodes = disconnected_grad(least + step * np.arange(STOCK_NODES))
        low, high = (kinds[end][:, None] + kinds[3][:, None] * nodes for end in range(2))
        nearer, further = (TENSORS.log_ndtr(pt.minimum(*ends)) for ends in ((high, -low), (low, -high)))
        table = nearer + pt.log1p(-pt.exp(further - nearer))
        logs = chosen @ table + pm.logp(pm.Normal.dist(mean[:, None], variance[:, None] ** 0.5), nodes)
        top = disconnected_grad(logs.max(axis=1))
        weights = pt.exp(logs - top[:, None])
        mass = weights.sum(axis=1)
        centre = weights @ nodes / mass
        precision = mass / (weights * (nodes - centre[:, None]) ** 2).sum(axis=1)
        log = top + pt.log(mass * (nodes[1] - nodes[0]))
        found = pt.stack([log, precision - prior, precision * centre - evidence])
        return [found * (chosen.sum(axis=1) > 0)]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        tape, data = arithmetic.tape_of(inputs), once(kept, interval_patterns, *inputs[3:])
        assert tape is not None
        given = [tape.contiguous(x) for x in inputs[:3]]
        found = tape.new([3, len(given[1].at)], smooth=True)
        arrays = *given, found, tape.new([2, len(data[1]) + 1], smooth=False)
        exact, rough = (partial(coarse.interval_integral, like, *data) for like in (DOUBLE, SINGLE))
        tape.call(exact, *arrays, rough=rough)
        exact, rough = (partial(coarse.interval_integral_pullback, like, *data) for like in (DOUBLE, SINGLE))
        gradients = (span(x, of_gradient=True) for x in (found, *given))
        tape.call_back(exact, *map(span, arrays), *gradients, rough=rough)
        return [found]


class TrendSums(Fused):
    """The nine rows of `trend.trend_sums`."""

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        items, levels, starts, first, blocks = inputs
        item = pt.minimum(first[:, None] + pt.arange(blocks.shape[2]), items.shape[1] - 1)
        gap, person = pt.isnan(blocks[:, 0]), pt.repeat(pt.arange(starts.shape[0] - 1), pt.diff(starts))
        factors = items[1][item], blocks[:, 1], blocks[:, 2]
        residual = (
            items[0][item] - pt.where(gap, 0, blocks[:, 0]) - levels[0] * factors[1] - levels[1] * factors[2]
        )
        pairs = [*combinations_with_replacement(factors, 2), *((factor, residual) for factor in factors)]
        terms = pt.stack([(pt.where(gap, 0, items[2][item]) * a * b).sum(axis=1) for a, b in pairs], axis=1)
        return [pt.zeros((starts.shape[0] - 1, len(pairs)))[person].inc(terms).T]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        tape, data = arithmetic.tape_of(inputs), [*map(np.array, inputs[2:])]
        assert tape is not None
        given, sums = [*map(tape.contiguous, inputs[:2])], tape.new([9, len(data[0]) - 1], smooth=True)
        tape.call(partial(trend.trend_sums, *data), *given, sums)
        gradients = (span(x, of_gradient=True) for x in (sums, *given))
        tape.call_back(partial(trend.trend_sums_pullback, *data), *map(span, given), *gradients)
        return [sums]


class PatternMeans(Fused):
    """For each pattern and ability, the product of the pattern's rows of a table, averaged over the effects.

    `table` is rows x effects x abilities, and `pattern` and `row` have an entry for each factor, by pattern.
    """

    def build_inner_graph(self, table: Array, weights: Array, pattern: Array, row: Array) -> list[Array]:
        chosen = pt.zeros((pattern[-1] + 1, table.shape[0]))[pattern, row].inc(1)
        logs = pt.tensordot(chosen, pt.log(table), axes=1)
        return [(pt.exp(logs) * weights[:, None]).sum(axis=1) + testlets.FLOOR]

    def record(self, kept: dict, table: Recorded, weights: Any, pattern: Any, row: Any) -> list[Recorded]:
        """The same on a tape."""
        tape, table = table.tape, table.tape.contiguous(table)
        data = *once(kept, Products.of, pattern, row, len(table.at)), np.array(weights, dtype=float)
        means = tape.new([int(pattern[-1]) + 1, table.at.shape[2]], smooth=table.smooth)
        tape.call(partial(testlets.pattern_means, *data), table, means)
        if table.smooth:
            gradients = (span(x, of_gradient=True) for x in (means, table))
            tape.call_back(partial(testlets.pattern_means_pullback, *data), span(table), *gradients)
        return [means]


class RapidIntegral(Fused):
    """What the fast cells add to the log likelihood of the slow ones: the sum of `rapid.rapid_integral`."""

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        table, nodes, prior, cells, classes, rates, starts, rows, firsts, fast_rows, counted = inputs
        (mean, variance, intercept, slope, given), persons = (
            (prior[:, k, None] for k in range(5)),
            prior.shape[0],
        )
        slow_person, person = (pt.repeat(pt.arange(persons), pt.diff(x)) for x in (starts, firsts))
        chosen = pt.zeros((persons, table.shape[0]))[slow_person, rows].inc(1)
        slow = pt.special.log_softmax(chosen @ pt.log(table) - (nodes - mean) ** 2 / (2 * variance), axis=1)
        log_odds, centre, precision = (cells[:, k, None] for k in range(3))

        def by_person(values: Array) -> Array:
            return pt.zeros((persons, *(values.shape[k] for k in range(1, values.ndim))))[person].inc(values)

        # At each ability, the speeds reach as far as the cells that pull either way could take them.
        expected, ends = intercept + slope * nodes, []
        for sign in (-1, 1):
            pull = pt.maximum(sign * precision * (centre - expected[person]), 0)
            ends.append(
                sign * (by_person(pull) / (1 / given + by_person(precision * (pull > 0))) + 6 * given**0.5)
            )
        step = disconnected_grad((ends[1] - ends[0]) / (STOCK_SPEEDS - 1))
        offsets = disconnected_grad(ends[0]) + step * pt.arange(STOCK_SPEEDS)[:, None, None]
        weights = slow + pt.log(step) + pm.logp(pm.Normal.dist(0, given**0.5), offsets)
        answers = pt.concatenate([pt.log(table), pt.zeros((1, nodes.shape[0]))])[fast_rows]
        engaged = log_odds + answers - precision * ((expected + offsets)[:, person] - centre) ** 2 / 2
        engaged = pt.moveaxis(engaged, 0, -1)[..., None]
        guessing = pt.logaddexp(pt.log(rates[1:]), pt.log1p(-rates[1:]) + engaged)
        logs = pt.concatenate([by_person(engaged), by_person(guessing)], axis=-1) + classes[:, None, None]
        return [(counted * pt.logsumexp(logs + pt.moveaxis(weights, 0, -1)[..., None], axis=(1, 2, 3))).sum()]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        tape = arithmetic.tape_of(inputs)
        assert tape is not None
        table, nodes, *rest = map(tape.contiguous, inputs[:5])
        rates, *places, counted = inputs[5:]
        data = np.array(rates, float), *(np.array(x, np.int32) for x in places), np.array(counted, float)
        values, slopes = (
            tape.new([len(counted)], smooth=False),
            [tape.new(x.at.shape, smooth=False) for x in (table, *rest)],
        )
        value = tape.new([1], smooth=True)
        tape.call(partial(_summed, *data), table, nodes, *rest, values, *slopes, value)
        for x, slope in zip((table, *rest), slopes, strict=True):
            if x.smooth:
                tape.flows(value, x.moved(np.ravel), slope.moved(np.ravel))
        return [value.moved(np.squeeze)]


_NO_DRAWS, _NO_MASSES = np.empty(0), np.empty((0, 0))


def _summed(*arrays: Any) -> None:
    rapid.rapid_integral(*arrays[:6], _NO_DRAWS, _NO_MASSES, *arrays[6:-1])
    arrays[-1][0] = arrays[11].sum()
