"""What each recipe prints."""

import contextlib
import io
import re

from pages import DOCS, fill

_RECIPE = re.compile(r"^```python\n(.*?)^```\s+<!-- generated: (.*?) -->", re.M | re.S)


def generate() -> None:
    namespace: dict[str, object] = {}
    for code, place in _RECIPE.findall((DOCS / "recipes.md").read_text()):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        fill("recipes.md", place, f"```text\n{printed.getvalue()}```")
