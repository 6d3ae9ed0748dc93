"""Names and numbers as an answer shows them."""

import decimal
import math
from collections.abc import Callable


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def short_name(name: object, longest: int = 60) -> str:
    text, tail = str(name), longest // 3 - 1
    return printable(
        text if len(text) <= longest else f"{text[: longest - tail - 3]}...{text[-tail:]}"
    )


def format_for(scores: list[float]) -> Callable[[float], str]:
    """With enough decimals to tell them apart, however far from 0 they lie."""
    finite = [score for score in scores if math.isfinite(score)] or [0.0]
    size = max(map(abs, finite))
    spread = min(size, 10 * (max(finite) - min(finite))) or min(size, 1.0) or 0.5
    decimals = max(0, 3 - math.floor(math.log10(max(0.999 * spread, 1e-9 * size))))
    form = f".{decimals}f" if decimals <= 12 and size < 1e15 else ".6g"
    return lambda score: "" if math.isnan(score) else format(score + 0.0, form)


def rounded(number: float, *, up: bool = True) -> str:
    """To four digits, in the direction that keeps a claim true."""
    context = decimal.Context(4, decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR)
    return f"{float(context.create_decimal(f'{number:.12g}')):.4g}"
