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

_KEYS = (
    *("algorithms", "problems", "parameters", "plots", "tables"),
    *("runs", "seed", "max_samples", "checkpoints", "instances"),
)
_OUTPUT_KEYS: dict[str, dict[str, Any]] = {
    "plots": {
        **dict.fromkeys(("x", "y", "per", "title", "name", "xlabel", "ylabel"), str),
        **dict.fromkeys(("xscale", "yscale", "band"), str),
        **dict.fromkeys(("curves", "size", "formats"), list),
        **dict.fromkeys(("where", "labels"), dict),
        "font_size": int | float,
    },
    "tables": {"y": str | list, "columns": str, "where": dict, "name": str},
}
_KINDS = {str: "text", list: "a list", dict: "a table", int | float: "a number", str | list: "text"}


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a sweep is to do, whether a file or a call said it."""

    algorithms: Any
    problems: Any
    parameters: Any = None
    runs: int = 100
    seed: Any = None
    max_samples: int | None = None
    checkpoints: Any = None
    instances: int | None = None
    tables: list[dict[str, Any]] = field(default_factory=list)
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
        for kind in _OUTPUT_KEYS:
            listed = given.get(kind, [])
            given[kind] = listed if isinstance(listed, list) else [listed]
            for number, entry in enumerate(given[kind], 1):
                with naming(f"{kind}, entry {number}"):
                    _check_output(kind, entry)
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


def _check_output(kind: str, entry: Any) -> None:
    if not isinstance(entry, dict):
        sample = "x = 'epsilon'" if kind == "plots" else "y = 'samples'"
        raise InputTypeError(f"it must be a table such as {{{sample}}}, not {checks.brief(entry)}")
    _refuse_unknown(entry, _OUTPUT_KEYS[kind])
    for key, value in entry.items():
        if not isinstance(value, expected := _OUTPUT_KEYS[kind][key]):
            raise InputTypeError(f"{key} must be {_KINDS[expected]}, not {checks.brief(value)}")
    if kind == "plots" and "x" not in entry:
        raise InputError("x is missing")
    if not re.fullmatch(r"\w[\w+-]{0,99}", entry.get("name", "plot")):
        raise InputError("name becomes a file's name, so use letters, digits and -")
