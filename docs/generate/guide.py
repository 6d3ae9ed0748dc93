"""The figure of the guide to writing an algorithm, made by the guide's own code."""

import contextlib
import re
import shutil
import tempfile

from pages import DOCS, FIGURES


def generate() -> None:
    page = (DOCS / "own-algorithms.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(compile(code, "own-algorithms.md", "exec"), {"__name__": "__main__"})
        shutil.copy("mine.png", FIGURES / "own-algorithm.png")
