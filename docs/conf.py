"""Sphinx reads from the repository's root, so that the same links work there and on the site."""

import inspect
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from tabular_pretrain import __version__

project = "tabular_pretrain"
release = __version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "docs/templates", "site"]
templates_path = [str(Path(__file__).parent / "templates")]
default_role = "literal"
smartquotes = False
myst_heading_anchors = 3

html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "70%"}}  # fits 100 characters
html_title = f"{project} {release}"
html_show_copyright = html_copy_source = False

add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_mock_imports = [] if find_spec("autogluon") else ["autogluon"]
numpydoc_show_class_members = False

# The estimators' other methods are for the library's own parts.
_PUBLIC_METHODS = """
    fit partial_fit fit_transform transform transform_parquet get_feature_names_out predict
    predict_proba predict_log_proba predict_interval predict_set score explain check_rows save
    predict_quantiles to_onnx onnx_inputs pseudo_label from_estimator plot
"""
autosummary_context = {"public_methods": _PUBLIC_METHODS.split()}


def with_navigation(readme: str) -> str:
    """Each row of the README's table of pages becomes a section of the sidebar."""
    rows = re.findall(r"^\| ([\w ]+) \| (\[.+) \|$", readme, re.MULTILINE)
    for caption, links in [*rows, ("Reference", "[API](docs/reference.rst)")]:
        pages = "\n".join(map("{0[0]} <{0[1]}>".format, re.findall(r"\[(.+?)\]\((.+?)\)", links)))
        readme += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"
    return readme


def with_scripts(examples: str) -> str:
    """Each plot is followed by the script that drew it."""
    script = r"\g<0>\n\n```{literalinclude} ../examples/\1.py\n```"
    return re.sub(r"!\[.*\]\(images/(\w+)\.png\)", script, examples)


def extend_page(app, name, source):
    if extend := {"README": with_navigation, "docs/examples": with_scripts}.get(name):
        source[0] = extend(source[0])


def add_defaults(app, what, name, member, options, lines):
    """They come from the signature, so that they cannot drift."""
    if "Parameters" not in lines:
        return
    parameters = inspect.signature(member).parameters
    for number in range(lines.index("Parameters") + 2, len(lines)):
        if lines[number].startswith("---"):
            break
        parameter = parameters.get(lines[number].partition(" : ")[0])
        if parameter and parameter.default is not parameter.empty:
            lines[number] += f", default={parameter.default!r}".replace("'", '"')


def link_pages(app, what, name, member, options, lines):
    lines[:] = [re.sub(r"docs/([\w/]+)\.md", r":doc:`/docs/\1`", line) for line in lines]


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", extend_page)
    app.connect("autodoc-process-docstring", add_defaults, priority=400)  # before numpydoc
    app.connect("autodoc-process-docstring", link_pages)
    app.connect("build-finished", add_index)
