"""Comparing and listing the names that users give."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from fastpac.core import checks

_PUNCTUATION = re.compile(r"[\W_]+")


def key(name: object) -> str:
    """A name with case, spaces and punctuation set aside."""
    return _PUNCTUATION.sub("", str(name)).casefold()


def listing(names: Sequence[object], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(checks.brief, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def look_alikes(kind: str, names: Iterable[object]) -> list[str]:
    """A notice, if some of these distinct names may be one name written in two ways."""
    first: dict[str, str] = {}
    pairs = []
    for name in names:
        if isinstance(name, str):
            earlier = first.setdefault(unicodedata.normalize("NFKC", name).strip().casefold(), name)
            if earlier != name:
                pairs.append((earlier, name))
    if not pairs:
        return []
    shown = "; ".join(map(_side_by_side, pairs[:3]))
    more = f" (and {len(pairs) - 3:,} more)" * (len(pairs) > 3)
    return [
        f"the {kind} {shown}{more} differ only in case, outer spaces or Unicode form, "
        "and are kept apart"
    ]


def _side_by_side(pair: tuple[str, str]) -> str:
    """Names that would print the same are spelled out."""
    same = len({unicodedata.normalize("NFC", name) for name in pair}) == 1
    return " and ".join(ascii(name[:70]) if same else checks.brief(name) for name in pair)
