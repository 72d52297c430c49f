import errno

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtempo import DataError
from irtempo.data.io.files import atomic_path, check_writable, write_table
from irtempo.data.io.numbers import to_numbers
from irtempo.data.io.tables import read_table


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), DataError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, fault, raised):
    target = tmp_path / "result.csv"
    target.write_text("earlier")

    def write():
        with atomic_path(target) as temporary:
            temporary.write_text("half")
            raise fault

    with pytest.raises(raised):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_new_files_get_ordinary_permissions_and_old_ones_keep_theirs(tmp_path):
    (tmp_path / "ordinary").touch()
    (tmp_path / "private").touch(0o600)
    for name in ("new", "private"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_unwritable_paths_are_found_beforehand(tmp_path):
    check_writable(tmp_path / "fine.csv")
    assert not list(tmp_path.iterdir())
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no" / "file.csv", "no folder")]:
        with pytest.raises(DataError, match=message):
            check_writable(path)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(pd.DataFrame({"@x": [-1, 2]}, pd.Index(["=1+1", "-1"], name="id")), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == ["id,'@x", "'=1+1,-1", "-1,2"]


LABELS = st.text("=+-@'\",;#07NAé中 ", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(LABELS, st.floats(allow_nan=False)), min_size=1, max_size=5))
def test_written_tables_read_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(pd.DataFrame(rows, columns=["id", "value"]), path)
    table = read_table(path)
    assert list(zip(table["id"], to_numbers(table["value"], decimal="."), strict=True)) == rows
