"""The picture on the page of plots, made by the very code that the page shows."""

import contextlib
import re

import matplotlib
from pages import DOCS, FIGURES


def generate() -> None:
    matplotlib.use("agg")
    page = (DOCS / "plots.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    with contextlib.chdir(FIGURES):
        exec(code, {})
