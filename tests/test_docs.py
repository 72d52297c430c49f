"""Every Python block of the README and the manual runs."""

from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
RUN_ELSEWHERE = {"plugins.md", "terms.md"}  # tests in tests/model/ go on to check their estimates
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text(encoding="utf-8") and page.name not in RUN_ELSEWHERE
]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, run_page):
    variables = run_page(page)
    plt.close("all")

    assert variables.keys() - {"__name__", "__builtins__"}, "no block was found"
