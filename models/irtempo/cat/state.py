"""What a selection rule is shown."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtempo.cat.pool import Pool, ResponseTables


class State:
    """Where some persons stand before their next item. A live session is a batch of one.

    Values of persons are columns and values of items are rows, so that any expression in them has the shape
    (persons, items). The large arrays are float32, and are computed only when asked for.

    Attributes
    ----------
    ability, speed, speed_sd : ndarray, shape (persons, 1)
        The current estimates. Under ``select_at="cut"``, `ability` is the cut nearest to its estimate.
    time_used : ndarray, shape (persons, 1)
        Seconds so far.
    position : int
        How many scored items have been answered.
    bank : ItemBank
        The items in play, in the order of the columns; see its `parameters` and `content`.
    """

    def __init__(
        self,
        pool: Pool,
        tables: ResponseTables,
        position: int,
        ability: NDArray,
        speed: NDArray,
        speed_sd: NDArray,
        time_used: NDArray,
    ) -> None:
        self._pool, self._tables = pool, tables
        self.bank, self.position = pool.bank, position
        columns = np.array([ability, speed, speed_sd, time_used])[:, :, None]
        self.ability, self.speed, self.speed_sd, self.time_used = columns

    @cached_property
    def log_information(self) -> NDArray[np.float32]:
        """The log of each item's Fisher information at each person's ability."""
        return self._tables.log_information(self.ability[:, 0])

    @cached_property
    def information(self) -> NDArray[np.float32]:
        """Each item's Fisher information at each person's ability."""
        return np.exp(self.log_information)

    @cached_property
    def difficulty_gap(self) -> NDArray[np.float32]:
        """Ability minus difficulty."""
        return self.ability.astype(np.float32) - self._pool.difficulty

    @cached_property
    def expected_time(self) -> NDArray[np.float32]:
        """Each item's mean time at each person's speed, in seconds."""
        return self.relative_time(1.0)

    def relative_time(self, reference: float | None = None) -> NDArray[np.float32]:
        """`expected_time` as a multiple of `reference` seconds; by default, of the bank's typical time."""
        return self._pool.expected_time.times(self.speed[:, 0], reference or self._pool.reference_time)

    def log_median_time(self, reference: float | None = None) -> NDArray[np.float32]:
        """ln(median time / reference). For lognormal times: time_intensity - speed - ln(reference)."""
        return self._pool.median_time.logs(self.speed[:, 0], reference or self._pool.reference_time)
