"""Scores on the TCALS bank, against `thetaEst` and `semTheta` of catR 3.17 with `parInt = c(-7, 7, 141)`."""

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

CATR = {
    "eap": [(-2.732115, 0.297081), (-1.011681, 0.156490), (0.037931, 0.175557)],
    "map": [(-2.671116, 0.359914), (-1.002603, 0.166072), (0.032903, 0.172206)],
    "ml": [(-2.952447, 0.483355), (-1.027276, 0.169537), (0.033939, 0.174877)],
    "wle": [(-2.894945, 0.461270), (-1.026421, 0.169497), (0.020772, 0.174126)],
}


@pytest.mark.parametrize("method", CATR)
def test_estimates_and_standard_errors_are_catrs(real_data, method):
    bank = irt.ItemBank.read(real_data / "tcals_bank.csv.gz", response=irt.Logistic(), scaling_constant=1)
    easy, reversed_ = bank.parameters["difficulty"] < np.c_[[-2, -1, 0]], np.arange(1, 86) % 9 == 0
    data = irt.ResponseData.from_wide(pd.DataFrame((easy ^ reversed_).astype(int), columns=bank.labels))

    scores = bank.score(data, method=method)

    # catR's own search for a mode stops at a tolerance of 1.2e-4.
    np.testing.assert_allclose(scores[["ability", "ability_sd"]], CATR[method], atol=1.2e-4)
