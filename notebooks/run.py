"""Run the lessons. Each shares a kernel with its solutions, which go on from its fits.

python notebooks/run.py             # all of them, changing nothing
python notebooks/run.py 3 4 --store # two of them, keeping the new output
"""

import argparse
import base64
import io
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from PIL import Image

HERE = Path(__file__).resolve().parent
LESSONS = {int(path.name[:2]): path for path in sorted(HERE.glob("[0-9][0-9]-*.ipynb"))}


def run(lesson: Path, store: bool = False) -> bool:
    """Run a lesson and its solutions, say how it went, and return whether every cell worked."""
    books = {path: nbformat.read(path, 4) for path in (lesson, lesson.parent / "solutions" / lesson.name)}
    joined, start = nbformat.v4.new_notebook(), time.monotonic()
    joined.cells = [cell for book in books.values() for cell in book.cells]
    client = NotebookClient(
        joined,
        kernel_name="python3",
        timeout=900,
        record_timing=False,
        coalesce_streams=True,
        skip_cells_with_tag="repeats-lesson",
        resources={"metadata": {"path": lesson.parent}},
    )
    try:
        with tempfile.TemporaryDirectory() as private:
            if os.name == "posix":  # open no port
                manager = client.create_kernel_manager()
                manager.transport, manager.ip = "ipc", f"{private}/kernel"
            # The kernel draws figures into the notebook only if no other backend is named.
            client.execute(env={name: value for name, value in os.environ.items() if name != "MPLBACKEND"})
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        print(f"FAILED {lesson.stem}\n{error}", flush=True)
        return False
    if store:
        for path, book in books.items():
            nbformat.write(compacted(book), path)
    print(f"ok {lesson.stem} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def compacted(book: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop the execution counts, which clutter diffs, and give figures a palette, which shrinks them."""
    for cell in book.cells:
        for part in (cell, *cell.get("outputs", ())):
            if "execution_count" in part:
                part["execution_count"] = None
            if "image/png" in part.get("data", ()):
                image = Image.open(io.BytesIO(base64.b64decode(part.data["image/png"]))).convert("RGB")
                small = io.BytesIO()
                image.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "PNG", optimize=True)
                part.data["image/png"] = base64.b64encode(small.getvalue()).decode()
    return book


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lessons", nargs="*", type=int, choices=list(LESSONS), help="by default all")
    parser.add_argument("--store", action="store_true", help="write the output into the notebooks")
    parser.add_argument("--workers", type=int, default=1, help="how many lessons run at once")
    options = parser.parse_args()
    chosen = [LESSONS[number] for number in options.lessons or LESSONS]
    with ProcessPoolExecutor(options.workers) as pool:
        passed = list(pool.map(partial(run, store=options.store), chosen))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
