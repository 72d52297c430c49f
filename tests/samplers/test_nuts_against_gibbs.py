"""The two samplers share no numerics, so each checks the other on the default model."""

import numpy as np
import pytest

import irtempo as irt


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_they_agree_on_the_default_joint_model():
    data = irt.Model().simulate(persons=200, items=12, design=10, seed=1).data
    samplers = irt.NUTS(chains=2, draws=1500), irt.Gibbs(chains=2, draws=1500, thin=30)
    nuts, gibbs = (irt.calibrate(data, sampler=sampler, seed=1, progress=False) for sampler in samplers)

    agreement = irt.compare_samplers(nuts, gibbs, false_alarm=0.001)

    assert agreement.ok, agreement
    assert len(agreement.table) == 5 * 12 + 2 * 200 + 4 + 4 + 6 + 3
    # Small shifts that no single parameter betrays would still inflate the typical difference.
    assert np.sqrt((agreement.table[["mean_z", "sd_z"]] ** 2).mean()).max() < 1.3
    assert min(nuts.convergence.min_ess, gibbs.convergence.min_ess) > 400  # so errors are under .05 SD
