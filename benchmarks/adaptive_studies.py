"""What the selection rules achieve: the figures of docs/evidence/adaptive-rules.md.

python benchmarks/adaptive_studies.py [study_1] [study_2] [simpson]
"""

import sys
from dataclasses import replace

import numpy as np

import irtempo as irt
from irtempo import cat
from irtempo.cat.criteria import PAPER_CRITERIA

SIX = list(PAPER_CRITERIA)


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")


def show_tuning(title, tuning, mi):
    show(title, tuning[[*SIX, "omega"]].head(3))
    better = tuning[SIX] < mi[SIX]
    four = better[SIX[2:]].all(axis=1)
    print(f"non-dominated: {tuning['non_dominated'].sum()}; beat MI's RMSE: {better['ability_rmse'].sum()}")
    show(
        f"{four.sum()} cells beat MI on the mean and SD of both time and overlap",
        tuning.loc[four, SIX].head(3),
    )
    print("their v:", sorted({float(v) for v, _ in tuning.index[four]}))


def study_1():
    study = cat.study_1(seed=1)
    show("Study 1", study.rules[[*SIX, "exposure_max"]])
    for number in 1, 2:
        show_tuning(f"Set {number}", study.tuning.loc[number], study.rules.loc[number, "MI"])


def study_2():
    study = cat.study_2(seed=1, progress=False)
    print(study.fit.convergence)
    estimated = study.bank.items
    for name in "time_intensity", "time_discrimination":
        truth, table = study.truth.items.loc[estimated.index, name], study.fit.items
        error, inside = estimated[name] - truth, truth.between(table[f"{name}_low"], table[f"{name}_high"])
        print(
            f"{name}: {len(error)} items, RMSE {np.sqrt((error**2).mean()):.3f}, coverage {inside.mean():.3f}"
        )
    print(study.bank.cohort)
    show("Study 2", study.rules[[*SIX, "exposure_max"]])
    show_tuning("Tuning", study.tuning, study.rules.loc["MI"])


def simpson():
    bank = cat.paper_bank(1, difficulty_time_correlation=0.65, seconds=60, seed=1)
    bank = replace(bank, cohort=replace(bank.cohort, speed_sd=0.25, correlation=0.0))
    for rule in cat.Random(), cat.MI():
        result = cat.simulate(bank, rule, 1000, length=30, seed=1)
        persons = result.persons
        print(f"{rule}: ability and total time correlate {persons['true_ability'].corr(persons['time']):.2f}")
    print(
        f"True ability and speed of these persons: {persons['true_ability'].corr(persons['true_speed']):.3f}"
    )
    print(irt.timing.speededness(bank, result.data).summary)
    data, anchors = result.data.subset(items=result.exposure > 0), bank.only(*bank.response.names)
    fit = irt.calibrate(data, irt.Model(response=bank.response), anchors=anchors, seed=1, progress=False)
    print(fit.convergence)
    show("Hierarchical fit of the MI tests, with time parameters unknown", fit.correlations)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study_1, study_2, simpson)}
    for name in sys.argv[1:] or parts:
        parts[name]()
