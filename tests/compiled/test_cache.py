import runpy

import pytest

SOURCE = """
from irtempo._compiled.cache import cached_njit

@cached_njit(nogil=True)
def double(x):
    return 2 * x
"""
DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:100] + bytes(len(content) // 2) + content[100 + len(content) // 2 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_compiled_again_once(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (source := tmp_path / "kernel.py").write_text(SOURCE)

    def loads_from_disk():
        double = runpy.run_path(str(source), run_name="__main__")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    assert [loads_from_disk(), loads_from_disk()] == [False, True]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [loads_from_disk(), loads_from_disk()] == [False, True]
