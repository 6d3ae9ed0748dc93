"""Study files: the arguments of a sweep, and its plots, in TOML."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError, naming

FORMAT_VERSION = 1
MAX_BYTES = 50 * 10**6
EXAMPLES = Path(__file__).parent / "examples"

_KEYS = ("algorithms", "problems", "parameters", "plots", "runs", "seed", "max_samples")
_PLOT_KEYS: dict[str, Any] = {
    **dict.fromkeys(("x", "y", "per", "title", "name"), str),
    "curves": list,
    "where": dict,
}


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a sweep is to do, whether a file or a call said it."""

    algorithms: Any
    problems: Any
    parameters: Any = None
    runs: int = 100
    seed: Any = None
    max_samples: int | None = None
    plots: list[dict[str, Any]] = field(default_factory=list)
    origin: str | None = None
    """The file, beside which its paths and modules are sought."""

    @property
    def folder(self) -> str:
        return os.path.dirname(self.origin or "") or "."


def example(name: str) -> Path:
    names = sorted(path.stem for path in EXAMPLES.glob("*.toml"))
    if name.lower() not in names:
        raise InputError(f"there is no example {checks.brief(name)}; there are {', '.join(names)}")
    return EXAMPLES / f"{name.lower()}.toml"


def read_study(path: str | os.PathLike[str]) -> Design:
    path = os.path.expanduser(path)
    with naming(path):
        given = _parse(path)
        if (version := given.pop("fastpac_format", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(f"fastpac_format {version!r} needs a newer fastpac")
        _refuse_unknown(given, _KEYS, "; settings such as epsilon go under [parameters]")
        for key in ("algorithms", "problems"):
            if key not in given:
                raise InputError(f"{key} is missing; in TOML it must come before any [table]")
        plots = given.get("plots", [])
        given["plots"] = plots if isinstance(plots, list) else [plots]
        for number, plot in enumerate(given["plots"], 1):
            with naming(f"plots, entry {number}"):
                _check_plot(plot)
    return Design(**given, origin=path)


def _parse(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as that") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES:,} characters; put long lists in files of scores")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        quoted = "" if line is None else f": {checks.brief(text.splitlines()[int(line[1]) - 1])}"
        raise InputError(f"it is not valid TOML: {error}{quoted}") from None


def _refuse_unknown(given: Mapping[str, Any], known: Any, hint: str = "") -> None:
    for key in given:
        if key not in known:
            raise InputError(
                f"unknown key {checks.brief(key)}; the keys are {', '.join(known)}{hint}"
            )


def _check_plot(plot: Any) -> None:
    if not isinstance(plot, dict):
        raise InputTypeError(
            f"it must be a table such as {{x = 'epsilon'}}, not {checks.brief(plot)}"
        )
    _refuse_unknown(plot, _PLOT_KEYS)
    for key, value in plot.items():
        if not isinstance(value, kind := _PLOT_KEYS[key]):
            expected = {str: "text", list: "a list", dict: "a table"}[kind]
            raise InputTypeError(f"{key} must be {expected}, not {checks.brief(value)}")
    if "x" not in plot:
        raise InputError("x is missing")
    if not re.fullmatch(r"\w[\w+-]{0,99}", plot.get("name", "plot")):
        raise InputError("name becomes a file's name, so use letters, digits and -")
