"""Run pages of the manual at their defaults, and write the real output into them.

Call it as `python docs/refresh.py README.md docs/guide/*.md`. A `text` block that directly follows
a `python` block gets what that block prints. An image in that place gets the block's plot.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

BLOCK = re.compile(
    r"(?P<source>```python\n(?P<code>.*?)```\n)"
    r"(?P<output>\n```text\n.*?```\n)?"
    r"(?P<link>\n!\[[^]]*\]\((?P<image>[^)]+)\))?",
    re.DOTALL,
)


def refresh(page: Path) -> None:
    """Rewrite the outputs and the plots of one page."""
    page, names = page.resolve(), {}

    def run(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        if block["image"]:
            plt.savefig(page.parent / block["image"], bbox_inches="tight")
        plt.close("all")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        output = f"\n```text\n{lines}```\n" if block["output"] else ""
        return block["source"] + output + (block["link"] or "")

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        pd.option_context("display.width", 100, "display.max_columns", 20),
    ):
        text = BLOCK.sub(run, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for name in sys.argv[1:]:
        refresh(Path(name))
