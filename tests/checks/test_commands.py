import numpy as np
import pandas as pd

import irtempo as irt


def test_check_writes_the_librarys_tables(run, fit):
    fit.save("fit.nc")

    output = run("check fit.nc --out out --suspected I01,I02,I03 --person P007")

    expected = irt.checks.preknowledge(fit, suspected=["I01", "I02", "I03"])
    np.testing.assert_allclose(pd.read_csv("out/checks_preknowledge.csv")["z"], expected.table["z"], 1e-5)
    assert pd.read_csv("out/checks.csv", index_col=0).loc["preknowledge", "sentence"] == expected.sentence
    assert "Person 'P007'" in output


def test_new_data_are_checked_against_a_bank_and_never_overwritten(run, simulated):
    bank, data = simulated(60, 20)
    bank.save("bank.json")
    frame = data.to_frame()
    frame.assign(rt=frame["rt"].mask(frame.index < 10, 1.0)).to_csv("checks.csv", index=False)

    assert "Rapid guessing: flagged" in run("check-data bank.json checks.csv")
    assert "would replace" in run("check-data bank.json checks.csv --out .", code=1)
    assert "between 0 and 1" in run("check-data bank.json checks.csv --fdr 5", code=1)
    assert "check-data BANK FILE" in run("check bank.json", code=1)


def test_compare_ranks_saved_fits(run, fit, calibrated):
    fit.save("plain.nc")
    calibrated(fit.data, irt.Model(response=irt.NormalOgive(guessing=0.35))).save("guessing.nc")

    output = run("compare guessing.nc plain.nc --draws 40 --out ranks.csv")

    assert "'plain.nc' predicts new persons best" in output
    assert list(pd.read_csv("ranks.csv")["model"]) == ["plain.nc", "guessing.nc"]
