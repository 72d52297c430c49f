"""Who goes to which module of a panel, by their summed score so far."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.form import Form

JOINT = "-"
"""What stands between the modules in the name of a path."""


def routes(
    modules: Mapping[str, ItemBank], stages: Sequence[Mapping[str, float]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A panel's routing table, and the `share` and mean `ability` of the population that takes each path.

    A person goes to the module whose ability is nearest to their EAP, given their summed score and the path
    that they took. `stages` holds each stage's abilities by module, in ascending order.
    """
    (first,) = stages[0]
    nodes, weights = max((Form(one).population() for one in modules.values()), key=lambda grid: len(grid[0]))
    chances = {name: Form(items).totals(nodes) for name, items in modules.items()}
    # By path so far: the population's share at each summed score and ability.
    standing = {first: chances[first] * weights}
    rows = []
    for stage in stages[1:]:
        aims, later = np.array([*stage.values()]), {}
        for path, joint in standing.items():
            scores = np.flatnonzero(joint.sum(axis=1) > 0)
            estimates = joint[scores] @ nodes / joint[scores].sum(axis=1)
            choice = np.maximum.accumulate(np.searchsorted((aims[1:] + aims[:-1]) / 2, estimates))
            lowest = sum(modules[name].lowest_code * len(modules[name]) for name in path.split(JOINT))
            for number, name in enumerate(stage):
                if (sent := scores[choice == number]).size:
                    rows.append((path, sent[0] + lowest, sent[-1] + lowest, name))
                    later[path + JOINT + name] = _added(joint, sent, chances[name])
        standing = later
    takers = {path: joint.sum(axis=0) for path, joint in standing.items()}
    paths = {path: {"share": at.sum(), "ability": at @ nodes / at.sum()} for path, at in takers.items()}
    return pd.DataFrame(rows, columns=["after", "least", "most", "next"]), pd.DataFrame(paths).T


def _added(joint: NDArray, sent: NDArray, chances: NDArray) -> NDArray:
    """The shares by summed score and ability, once those with the scores `sent` have taken another module."""
    result = np.zeros((len(joint) + len(chances) - 1, joint.shape[1]))
    for score in sent:
        result[score : score + len(chances)] += joint[score] * chances
    return result
