import errno
import gc
import json
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

FIRST_FORMAT = Path(__file__).with_name("fit_v1.nc")  # never write these files again
SECOND_FORMAT = Path(__file__).with_name("fit_v2.nc")


@pytest.mark.parametrize(
    ("persons", "items"),
    [
        (["007", "7", "NA", "Zoë 李", "=1+1", "a/b"], ["1.0", "1", "nan", "Q, 'x'"]),
        ([2**60 + 1, 5, -3, 0, 9, 8], [10, 2, 33, 4]),
        ([(school, k) for school in "AB" for k in range(3)], [("I", 1), ("I", 2), ("II", 1), ("II", 2)]),
    ],
)
def test_a_fit_comes_back_exactly(tmp_path, persons, items):
    model = irt.Model.van_der_linden_2007()
    data, truth = model.simulate(pd.DataFrame(index=persons), pd.DataFrame(index=items), seed=1)
    anchors = irt.ItemBank.from_frame(truth.items[:2], response=model.response, population_speed_sd=0.25)
    sampler = irt.Gibbs(chains=2, draws=10, tune=10)
    fit = irt.calibrate(data, model, sampler=sampler, anchors=anchors, seed=2**70, progress=False)

    fit.save(tmp_path / "fit.nc")
    back = irt.load(tmp_path / "fit.nc")

    assert (back.model, back.sampler, back.seed, repr(back)) == (model, sampler, 2**70, repr(fit))
    assert (back.persons.index.tolist(), back.items.index.tolist()) == (persons, items)
    assert back.idata.identical(fit.idata)
    assert back.data.to_frame().equals(data.to_frame())
    assert back.bank().items[:2].equals(anchors.items)
    for table in ("items", "persons", "correlations", "hyperparameters"):
        pd.testing.assert_frame_equal(getattr(back, table), getattr(fit, table), check_exact=True)


def test_a_fit_of_the_first_format_still_opens():
    fit = irt.load(FIRST_FORMAT)

    with xr.open_dataset(FIRST_FORMAT, group="posterior", engine="h5netcdf") as raw:
        assert fit.items["difficulty"].tolist() == pytest.approx(
            raw["difficulty"].mean(("chain", "draw")).data
        )
    assert (fit.model, fit.seed) == (irt.Model(), 1)
    assert fit.persons.index.tolist() == [f"P{k}" for k in range(1, 9)]
    assert fit.bank().score(fit.data)["measured"].all()


def test_a_fit_of_the_second_format_still_opens():
    fit = irt.load(SECOND_FORMAT)

    assert (fit.reference.ability_mean, fit.reference.ability_sd) == (0.5, 2.0)
    assert fit.model.terms == (irt.TimeByResponse(),)
    assert fit.model.priors["population_speed_sd"] == irt.Prior("Gamma", alpha=3, beta=10)
    assert "outside" in fit.hyperparameters.index
    assert fit.problem.edit.added == ("outside",)
    assert fit.anchors.labels.tolist() == ["I1", "I2", "I3"]
    assert fit.items["difficulty_drift"].notna().tolist() == [True] * 3 + [False] * 3
    assert fit.guesses.cells.sum() == 36
    assert fit.convergence.history.grid_nodes > 0
    assert fit.bank().cohort == fit.reference != fit.bank("cohort").cohort
    with xr.open_dataset(SECOND_FORMAT, group="posterior", engine="h5netcdf") as raw:  # others can read it
        assert raw["difficulty"].equals(fit.idata["posterior"]["difficulty"])


@pytest.mark.parametrize("length", [1, 4096])
def test_damage_anywhere_is_refused(tmp_path, length):
    content = SECOND_FORMAT.read_bytes()
    for first in [*range(0, len(content), 1021), *range(len(content) - 100, len(content), 33)]:
        damaged = (content[:first] + bytes(length) + content[first + length :])[: len(content)]
        if damaged != content:
            (tmp_path / "fit.nc").write_bytes(damaged)
            with pytest.raises(irt.DataError, match="cut short or damaged"):
                irt.load(tmp_path / "fit.nc")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_damaged_root_of_an_unsealed_file_gives_one_error_only(tmp_path):
    content = FIRST_FORMAT.read_bytes()
    for first in range(48, 400, 32):
        (tmp_path / "fit.nc").write_bytes(content[:first] + bytes(4096) + content[first + 4096 :])
        with pytest.raises(irt.DataError, match="cut short or damaged"):
            irt.load(tmp_path / "fit.nc")
    gc.collect()


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(tmp_path, share):
    content = FIRST_FORMAT.read_bytes()
    (tmp_path / "cut.nc").write_bytes(content[: int(share * len(content))])

    with pytest.raises(irt.DataError, match="cut short or damaged"):
        irt.load(tmp_path / "cut.nc")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "not a fit saved by irtempo"),
        ({"irtempo": json.dumps({"format": 99, "version": "9"})}, "Upgrade"),
    ],
)
def test_foreign_and_newer_files_are_refused(tmp_path, attributes, message):
    xr.Dataset({"x": 1.0}, attrs=attributes).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")

    with pytest.raises(irt.DataError, match=message):
        irt.load(tmp_path / "other.nc")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr("os.fsync", full_disk)

    with pytest.raises(irt.DataError, match="No space left"):
        irt.load(FIRST_FORMAT).save(tmp_path / "fit.nc")

    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
