"""The array namespace that builds PyTensor graphs, and the operations for which we have kernels.

Each of those is defined by stock PyTensor operations. So it has derivatives of every order and runs on every
backend; only a tape uses the kernel in its place.
"""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor import config
from pytensor.compile.builders import SymbolicOp

from irtempo._compiled import ability, rows, speed
from irtempo._compiled.lanes import WIDE
from irtempo._compiled.patterns import Patterns, time_blocks
from irtempo._compiled.tape import arithmetic
from irtempo._compiled.tape.recording import Recorded, span
from irtempo.namespace import Array, Namespace

# Otherwise PyTensor leaves thousands of generated files in the system's temporary folder.
config.generated_src_dir = config.generated_src_dir or str(config.base_compiledir / "generated")


class Fused(SymbolicOp):
    """An operation with a stock form and, for a tape, a method `record`."""

    inline = True

    @staticmethod
    def filter_inputs(*inputs: Array) -> list[Array]:
        return [pt.as_tensor(x) for x in inputs]


class NormalTails(Fused):
    """Phi(x) and Phi(-x), each to full relative precision."""

    def build_inner_graph(self, x: Array) -> list[Array]:
        return [pt.erfc(-x / np.sqrt(2)) / 2, pt.erfc(x / np.sqrt(2)) / 2]

    def record(self, kept: dict, x: Recorded) -> tuple[Recorded, Recorded]:
        """The same on a tape."""
        return arithmetic.normal_tails(x)


class TimeSums(Fused):
    """For each person, the sums over their cells of `precision` and of `evidence - slope * log_time`.

    The first three arguments have an entry for each item, and the next three for each cell, by person.
    """

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        precision, evidence, slope, person, item, log_time, persons = inputs
        sums = pt.zeros((persons,))[person]
        return [sums.inc(precision[item]), sums.inc(evidence[item] - slope[item] * log_time)]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        *terms, person, item, log_time, persons = inputs
        tape = arithmetic.tape_of(terms)
        assert tape is not None
        terms = [tape.contiguous(term) for term in terms]
        *places, logs = once(kept, time_blocks, person, item, log_time, int(persons), WIDE)
        forms = logs, once(kept, np.float32, logs)
        sums = [tape.new([int(persons)], smooth=True) for _ in range(2)]
        exact, rough = (partial(speed.time_sums, *places, each) for each in forms)
        tape.call(exact, *terms, *sums, rough=rough)
        exact, rough = (partial(speed.time_sums_pullback, *places, each) for each in forms)
        tape.call_back(exact, *(span(x, of_gradient=True) for x in (*sums, *terms)), rough=rough)
        return sums


class RowSums(Fused):
    """Values x persons: sums of `table[:, bins]` over their cells, times log time after `plain` rows."""

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        table, starts, bins, log_time, plain = inputs
        person = pt.repeat(pt.arange(starts.shape[0] - 1), pt.diff(starts))
        terms = pt.where(pt.arange(table.shape[0]) < plain, 1.0, log_time[:, None]) * table.T[bins]
        return [pt.zeros((starts.shape[0] - 1, table.shape[0]))[person].inc(terms).T]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        tape, table = inputs[0].tape, inputs[0].tape.contiguous(inputs[0])
        data = *map(np.array, inputs[1:4]), int(inputs[4])
        sums = tape.new([len(table.at), len(inputs[1]) - 1], smooth=True)
        tape.call(partial(rows.row_sums, *data), table, sums)
        tape.call_back(
            partial(rows.row_sums_pullback, *data), *(span(x, of_gradient=True) for x in (sums, table))
        )
        return [sums]


class AbilityIntegral(Fused):
    """The log probability of everybody's responses, with each person's ability summed over even `nodes`.

    `table` holds the probabilities of categories x items x nodes. Each person's prior is Normal(mean,
    variance), and `person`, `item` and `category` have an entry for each response, by person. The next
    argument says how many times each person is `counted`, and the fields of `Blends` may follow.
    """

    def build_inner_graph(self, *inputs: Array) -> list[Array]:
        table, nodes, mean, variance, person, item, category, counted, *blends = inputs
        rows = pt.log(table).reshape((-1, nodes.shape[0]))
        sources, shares = (x[item] for x in blends) if blends else (item[:, None], 1)
        cells = person[:, None], category[:, None] * table.shape[1] + sources
        chosen = pt.zeros((mean.shape[0], rows.shape[0]))[cells].inc(shares)
        prior = pm.logp(pm.Normal.dist(mean[:, None], pt.sqrt(variance)[:, None]), nodes)
        each = pt.logsumexp(chosen @ rows + prior, axis=1) + pt.log(nodes[1] - nodes[0])
        return [(counted * each).sum()]

    def record(self, kept: dict, *inputs: Any) -> list[Recorded]:
        """The same on a tape."""
        tape = arithmetic.tape_of(inputs)
        assert tape is not None
        table, nodes, mean, variance = map(tape.contiguous, inputs[:4])
        patterns = once(kept, Patterns.of, *inputs[4:7], len(mean.at), *table.at.shape[:2], *inputs[8:])
        value = tape.new([1], smooth=True)
        slopes = [tape.new(x.at.shape, smooth=False) for x in (table, mean, variance)]
        exact, rough = (
            partial(ability.ability_integral_gradient, like, *patterns, np.array(inputs[7], dtype=float))
            for like in (ability.DOUBLE, ability.SINGLE)
        )
        tape.call(exact, table, nodes, mean, variance, value, *slopes, rough=rough)
        for x, slope in zip((table, mean, variance), slopes, strict=True):
            if x.smooth:
                tape.flows(value, x.moved(np.ravel), slope.moved(np.ravel))
        return [value.moved(np.squeeze)]


def once(kept: dict, arrange: Any, *arguments: NDArray | int) -> Any:
    """Arrange the same data only once, however often a graph is recorded."""
    key = (arrange, *(id(x) if isinstance(x, np.ndarray) else x for x in arguments))
    if key not in kept:
        kept[key] = arrange(*arguments), arguments
    return kept[key][0]


class Tensors(Namespace):
    """The functions of `pytensor.tensor`, under the names that NumPy and SciPy give them."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pt if hasattr(pt, name) else pt.special, name)

    def normal_tails(self, x: Array) -> tuple[Array, Array]:
        return tuple(NormalTails()(x))

    def ascontiguousarray(self, x: Array) -> Array:
        """The same array, as a graph has no layout."""
        return x

    def ndtr(self, x: Array) -> Array:
        """The standard normal cdf."""
        return pt.erfc(-x / np.sqrt(2)) / 2

    def log_ndtr(self, x: Array) -> Array:
        """The log of the standard normal cdf, finite far into the tails."""
        return pm.logcdf(pm.Normal.dist(), x)

    def ndtri(self, probability: Array) -> Array:
        """The standard normal quantile function."""
        return -np.sqrt(2) * pt.erfcinv(2 * probability)

    def logit(self, probability: Array) -> Array:
        """The log odds."""
        return pt.log(probability) - pt.log1p(-probability)

    def stdtr(self, df: Array, x: Array) -> Array:
        """The cdf of Student's t."""
        lesser = pt.betainc(df / 2, 0.5, df / (df + x**2)) / 2
        return pt.where(x < 0, lesser, 1 - lesser)

    def stdtrit(self, df: Array, probability: Array) -> Array:
        """The quantile function of Student's t."""
        share = pt.betaincinv(df / 2, 0.5, 2 * pt.minimum(probability, 1 - probability))
        return pt.sign(probability - 0.5) * pt.sqrt(df * (1 / share - 1))

    def unstack(self, x: Array, axis: int) -> list[Array]:
        """The slices along an axis of static length."""
        return [x[(*[slice(None)] * (axis % x.ndim), k)] for k in range(x.type.shape[axis])]

    def data(self, name: str, values: Array) -> Array:
        return pm.Data(name, values)


TENSORS = Tensors()
