"""The site: `sphinx-build -c docs . build/site`, from the repository's root.

The root is the source folder, so that the pages' relative links work here as they do in a clone.
A link to a file that is not a page becomes a download.
"""

import re
import shutil

import qcade

project, release = "qcade", qcade.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
BOARDS = "benchmarks/leaderboard/standing"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", f"{BOARDS}/*.md"]
exclude_patterns = [".*", "build", "runs"]

myst_heading_anchors = 4
default_role = "code"
smartquotes_action = "D"  # dashes only, since quotes in docstrings are code
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme, html_title = "furo", f"qcade {release}"
html_show_copyright = html_copy_source = False


def add_menus(app, page, source):
    """The README's tables of pages are the menu, and the boards come under their page."""
    menu = "\n```{{toctree}}\n:hidden:\n{}\n\n{}\n```\n".format
    if page == root_doc:
        for caption, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", source[0], re.MULTILINE):
            links = re.findall(r"^\| \[(.*?)\]\((.*?)\)", table, re.MULTILINE)
            source[0] += menu(f":caption: {caption}", "\n".join(f"{a} <{b}>" for a, b in links))
    elif page == "docs/leaderboard":
        boards = re.findall(rf"\[(\w+)\]\((\.\./{BOARDS}/\w+\.md)\)", source[0])
        source[0] += menu("", "\n".join(f"{a} <{b}>" for a, b in boards))


def add_index(app, error):
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_menus)
    app.connect("build-finished", add_index)
