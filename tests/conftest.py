import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets, which are not ours to distribute."""
    folder = os.environ.get("IRTEMPO_DATA")
    if not folder:
        pytest.skip("IRTEMPO_DATA does not name the folder of real data sets")
    return Path(folder)
