"""Settings of the manual's site, which `make docs` builds with Sphinx.

The sources start at the repository's root, so that one relative link between a page and a lesson works both
on the site and on a git host. For the same reason the navigation is read from ordinary tables of links.
"""

import inspect
import logging
import posixpath
import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.inspect import stringify_signature

import irtempo
from irtempo.model import Part

ROOT = Path(__file__).parents[1]
logging.getLogger("pytensor").setLevel(logging.WARNING)  # the theme turns on every library's notes

project, release = "irtempo", irtempo.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
root_doc = "docs/index"
include_patterns = ["docs/**", "notebooks/*.ipynb", "notebooks/README.md", "data/README.md", "CHANGELOG.md"]
exclude_patterns = [".*", "build", "**/.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the lessons are stored with their output
nb_merge_streams = True

default_role = "code"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"irtempo {release}"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_extra_path = ["_site/index.html"]
html_show_copyright = html_copy_source = False
copybutton_exclude = ".linenos, .gp"


def rows_of_links(page: str) -> dict[str, list[list[str]]]:
    """By heading, the pages to which each row of a page's tables links."""
    parts: dict[str, list[list[str]]] = {}
    heading = ""
    for line in (ROOT / f"{page}.md").read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        elif line.startswith("| ["):
            links = re.findall(r"\]\(([^)#]+)\.(?:md|rst|ipynb)\)", line)
            names = [posixpath.normpath(posixpath.join(posixpath.dirname(page), link)) for link in links]
            parts.setdefault(heading, []).append(names)
    return parts


def toctree(pages: list[str], caption: str = "") -> str:
    """A hidden list of pages for the side bar."""
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["\n```{toctree}", *options, "", *(f"/{page}" for page in pages), "```\n"])


def navigation() -> dict[str, str]:
    """What to append to each page. In the index, a row's first link is the parent of its others."""
    lessons = [row[0] for rows in rows_of_links("notebooks/README").values() for row in rows if row]
    trees = {root_doc: "", "notebooks/README": toctree(lessons)}
    for part, rows in rows_of_links(root_doc).items():
        trees[root_doc] += toctree([row[0] for row in rows], part)
        trees |= {parent: toctree(children) for parent, *children in rows if children}
    return trees


def settings_of_part(app: Sphinx, kind: str, name: str, value: Any, *rest: Any) -> tuple[str, None] | None:
    """The signature of a model's part, which its `__new__` would otherwise hide."""
    if kind != "class" or not issubclass(value, Part):
        return None
    _, *settings = inspect.signature(value.__init__).parameters.values()
    return stringify_signature(inspect.Signature(settings), show_annotation=False), None


def setup(app: Sphinx) -> None:
    """Add the navigation to the pages as they are read, and the settings to the parts."""
    trees = navigation()

    def add_navigation(_: Sphinx, page: str, source: list[str]) -> None:
        source[0] += trees.get(page, "")

    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-signature", settings_of_part)
