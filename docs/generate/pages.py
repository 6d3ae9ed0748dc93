"""Writing into the marked places of a page."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parents[1]
FIGURES = DOCS / "figures"
FASTPAC = [
    sys.executable,
    "-P",
    "-c",
    "from fastpac_cli.main import main; raise SystemExit(main())",
]


def fill(page: str, name: str, text: str) -> None:
    path, opening = DOCS / page, f"<!-- generated: {name} -->\n"
    before, found, rest = path.read_text(encoding="utf-8").partition(opening)
    if not found:
        raise LookupError(f"{page} has no place for {name}")
    after = rest[rest.index("<!-- end -->") :]
    path.write_text(f"{before}{opening}{text}\n{after}", encoding="utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(re.sub(" +", " ", f"| {' | '.join(map(str, line))} |") for line in lines)


def report_of(*arguments: object, **environment: str) -> Any:
    command = [*FASTPAC, *map(str, arguments), "--json"]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | environment)
    return json.loads(done.stdout)
