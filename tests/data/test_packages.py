"""Data files of SPSS, Stata and R."""

import gzip
import struct
from functools import partial

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from numpy.testing import assert_array_equal

import irtempo as irt
from irtempo import DataError
from irtempo.data.io import formats, r_data, spss_stata
from irtempo.data.io.spss_stata import package_table
from irtempo.data.io.tables import read_table

QUIZ = pd.DataFrame(
    {
        "id": ["007", "Zoë", "Bo"],
        "Q1": [1, 0, np.nan],
        "Q2": [0.0, 1, 1],
        "Q1_time": [1.234, 987, 5],
        "Q2_time": [8, 4.1, 9],
    }
).astype({"id": object})
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": partial(pyreadstat.write_sav, compress=True),
    "dta": pyreadstat.write_dta,
    "float.dta": lambda frame, path: frame.astype({"Q2_time": "float32"}).to_stata(
        path, write_index=False, version=118
    ),
    "old.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "RData": lambda frame, path: rdata.write_rda(path, {"n": np.arange(3), "quiz": frame}, compression="xz"),
}


def r(value, **attributes):
    """An R object in its serialised form: a vector of text or numbers, or a tuple of objects for a list."""
    kind = 19 if isinstance(value, tuple) else 16 if isinstance(value[0], str) else 14
    pack = {19: bytes, 16: char, 14: struct.Struct(">d").pack}[kind]
    head = struct.pack(">ii", kind | 512 * bool(attributes), len(value))
    return head + b"".join(map(pack, value)) + (pairs(**attributes) if attributes else b"")


def char(text):
    return struct.pack(">ii", 0x8009, len(text.encode())) + text.encode()


def pairs(**members):
    cells = (struct.pack(">ii", 0x402, 1) + char(name.rstrip("_")) + one for name, one in members.items())
    return b"".join(cells) + struct.pack(">i", 254)


def frame(**columns):
    return r(tuple(columns.values()), names=r(list(columns)), class_=r(["tbl_df", "data.frame"]))


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(spss_stata, "package_table", spss_stata.read_here)


@pytest.fixture
def rds(tmp_path):
    def rds(content, start=b""):
        (tmp_path / "a.rds").write_bytes(
            gzip.compress(start + b"X\n" + struct.pack(">iii", 2, 0, 0) + content)
        )
        return tmp_path / "a.rds"

    return rds


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_quiz_or_is_refused(tmp_path, monkeypatch, suffix):
    WRITERS[suffix](QUIZ, path := tmp_path / f"quiz.{suffix}")
    data = irt.read(path)
    assert data.persons.tolist() == ["007", "Zoë", "Bo"]
    assert_array_equal(data.wide_responses(), QUIZ[["Q1", "Q2"]])
    assert_array_equal(data.wide_times(), QUIZ[["Q1_time", "Q2_time"]])

    whole = path.read_bytes()
    for share in (0.1, 0.5, 0.9):
        (tmp_path / "cut").write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(DataError, match="Cannot read"):
            irt.read(tmp_path / "cut")
    monkeypatch.setattr(formats, "MAX_BYTES", 100)
    with pytest.raises(DataError, match="when unpacked"):
        irt.read(path)


def state_rows(path, rows):
    """Change the number of rows that an SPSS file of the quiz states, in both its places."""
    whole = path.read_bytes().replace(struct.pack("<qq", 1, len(QUIZ)), struct.pack("<qq", 1, rows))
    path.write_bytes(whole[:80] + struct.pack("<i", rows) + whole[84:])


def test_a_file_need_not_state_its_rows(tmp_path):
    pyreadstat.write_sav(QUIZ, path := tmp_path / "quiz.sav")
    state_rows(path, -1)
    assert read_table(path)["id"].tolist() == QUIZ["id"].tolist()


def test_a_process_of_its_own_gives_the_same_table_or_the_refusal(tmp_path):
    pyreadstat.write_sav(QUIZ, path := tmp_path / "Zoë's quiz.sav")
    apart, here = package_table(path, "SPSS", None), read_table(path)
    pd.testing.assert_frame_equal(apart, here)
    assert apart.attrs == here.attrs
    state_rows(path, 10**8)
    with pytest.raises(DataError, match="100,000,000 rows"):
        package_table(path, "SPSS", None)


def test_declared_missing_values_and_value_labels(tmp_path):
    codes = {
        "item": [1, 2, 2],
        "Q1": [1, 2, 9],
        "Q2": [1, 2, 97],
        "Q3": [1, 2, 2],
        "code": [2e14, 3e14, 4e14],
    }
    labels = {
        "item": {1: "sums", 2: "ratios"},
        "Q1": {1: "Correct", 2: "Wrong", 9: "Absent"},
        "Q2": {1: "never", 2: "often"},
        "Q3": {1: "0", 2: "1"},
    }
    missing = {"Q1": [9], "Q2": [{"lo": 90, "hi": 99}]}
    pyreadstat.write_sav(
        pd.DataFrame(codes), tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing
    )
    table = read_table(tmp_path / "a.sav")
    assert table.to_dict("list") == {
        "item": ["sums", "ratios", "ratios"],
        "Q1": ["1", "0", ""],
        "Q2": ["1", "2", ""],
        "Q3": ["0", "1", "1"],
        "code": [f"{k}{'0' * 14}" for k in (2, 3, 4)],
    }
    assert "2 values that the file declares missing count as blank, in 'Q1', 'Q2'." in table.attrs["reading"]


def test_the_lettered_missing_values_of_stata(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"Q1": [1.0, "a"]}), tmp_path / "a.dta", missing_user_values={"Q1": ["a"]}
    )
    assert read_table(tmp_path / "a.dta")["Q1"].tolist() == ["1", ""]


def test_the_classes_of_r(rds):
    table = frame(
        factor=r([2, 1], levels=r(["0", "1"]), class_=r(["factor"])),
        group=r([2, np.nan], levels=r(["a b", "c d"]), class_=r(["factor"])),
        rating=r([3, 1], levels=r(["low", "mid", "high"]), class_=r(["ordered", "factor"])),
        minutes=r([1.5, 2], units=r(["mins"]), class_=r(["difftime"])),
        start=r([86_400, 86_461], class_=r(["POSIXct", "POSIXt"])),
        haven=r([1, 9], labels=r([1], names=r(["agree"])), na_values=r([9])),
        Y=r([1, 0, 0, 1], dim=r([2, 2])),
    )
    assert read_table(rds(table)).to_dict("list") == {
        "factor": ["1", "0"],
        "group": ["c d", ""],
        "rating": ["2", "0"],
        "minutes": ["90", "120"],
        "start": ["1970-01-02 00:00:00", "1970-01-02 00:01:01"],
        "haven": ["1", ""],
        "Y.V1": ["1", "0"],
        "Y.V2": ["0", "1"],
    }


def test_matrices_of_responses_and_times_in_one_workspace(rds):
    shape = {"dim": r([2, 2]), "dimnames": r((r(["Ann", "Bo"]), r(["Q1", "Q2"])))}
    function = struct.pack(">iii", 3, 254, 254)
    path = rds(pairs(f=function, Y=r([1, 0, 1, 1], **shape), RT=r([5, 6, 7, 8], **shape)), b"RDX2\n")
    data = irt.read(path)
    assert (data.persons.tolist(), data.wide_times().to_numpy().tolist()) == (["Ann", "Bo"], [[5, 7], [6, 8]])


def test_a_choice_of_data_frames_can_be_pasted_back(tmp_path, paste):
    rdata.write_rda(tmp_path / "a.RData", {"pilot": QUIZ[:2], "study": {"main": QUIZ}})
    assert len(paste(tmp_path / "a.RData", 1).persons) == 3


def test_r_objects_are_refused_by_their_stated_size(rds):
    with pytest.raises(DataError, match="texts"):
        irt.read(rds(struct.pack(">ii", 16, r_data.MAX_R_OBJECTS + 1)))
    kind = struct.pack(">ii", 2, 1) + char("compact_intseq") + struct.pack(">i", 254)
    with pytest.raises(DataError, match="when unpacked"):
        irt.read(rds(struct.pack(">i", 238) + kind + r([2e9, 1, 1]) + struct.pack(">i", 254)))
    with pytest.raises(DataError, match="no data frame"):
        irt.read(rds(r([1, 2])))
