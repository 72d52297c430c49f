"""`irtempo compile` leaves nothing to be compiled later."""

import subprocess
import sys

# In a process of its own, where no other test has run a kernel. Private ones are reached from public ones.
UNUSED = """
import importlib, pkgutil
from numba.extending import is_jitted
import irtempo
from irtempo._compiled.cache import CheckedCache
from irtempo.cli.compile import compile_ahead

compile_ahead()
unused = set()
for package in (irtempo._compiled, irtempo.cat):
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if is_jitted(value) and isinstance(value._cache, CheckedCache) and not value.signatures:
                unused |= {name} if not name.startswith("_") else set()
print(sorted(unused))
"""


def test_every_public_kernel_is_run():
    done = subprocess.run([sys.executable, "-c", UNUSED], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == "[]"
