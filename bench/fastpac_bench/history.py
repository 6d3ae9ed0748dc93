"""Saved timings, and the comparison of a run with them."""

import json
import re
from pathlib import Path
from typing import Any

from fastpac.core.errors import InputError
from fastpac.core.saving import replacing
from fastpac_bench.comparison import OURS
from fastpac_bench.runner import Timings, best_times, matches

FORMAT_VERSION = 1


def path_of(storage: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise InputError(f"{name!r} cannot name saved timings: use letters, digits, - and .")
    return storage / f"{name}.json"


def save(path: Path, timings: Timings, *, quick: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        header = {"fastpac_format": FORMAT_VERSION, "quick": quick}
        file.write(json.dumps(header | timings, indent=1).encode())


def load(storage: Path, name: str, *, quick: bool) -> Timings:
    path = path_of(storage, name)
    if not path.is_file():
        raise InputError(f"there are no timings saved as {path}; make them with --save {name}")
    try:
        timings = json.loads(path.read_text(encoding="utf-8"))
        version = timings["fastpac_format"]
        intact = version != FORMAT_VERSION or all(time > 0 for time in times(timings, "").values())
    except (ValueError, LookupError, TypeError, ZeroDivisionError):
        intact = False
    if not intact:
        raise InputError(f"{path} is damaged, or was not saved by fastpac bench")
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format {version!r}, which needs a newer fastpac")
    if timings.get("quick") != quick:
        raise InputError(f"{path} was saved {'without' if quick else 'with'} --quick; do the same")
    return timings


def times(timings: Timings, pattern: str) -> dict[str, float]:
    """fastpac's own time in each matching benchmark."""
    return {name: row[OURS] for name, row in best_times(timings).items() if matches(name, pattern)}


def compare(earlier: Timings, current: Timings, pattern: str, tolerance: float) -> dict[str, Any]:
    before, now = times(earlier, pattern), times(current, pattern)
    changes = {name: now[name] / before[name] - 1 for name in before if name in now}
    return {
        "changes": changes,
        "regressions": [name for name, change in changes.items() if change > tolerance],
        "vanished": [name for name in before if name not in now],
    }
