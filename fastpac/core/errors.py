"""The exceptions that fastpac raises."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from decimal import Decimal


class FastpacError(Exception):
    """The root of every error that fastpac raises on purpose."""


class InputError(FastpacError, ValueError):
    """An argument, file or score has a value that cannot be used."""


class InputTypeError(FastpacError, TypeError):
    """An argument is of the wrong kind."""


class InputIndexError(InputError, IndexError):
    """A user's algorithm has used an index that is out of range."""


class ConvergenceWarning(RuntimeWarning):
    """A solver stopped before it had proved the accuracy asked for."""


class InputWarning(UserWarning):
    """An input was accepted, but part of it was passed over or may not mean what was intended."""


def notify(notice: str) -> None:
    """Issue an `InputWarning`, from the line of the user's code that called fastpac."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(notice, InputWarning, stacklevel=level)


class TooManyDrawsError(InputError):
    """A block is larger than those for which draws are exact."""

    def __init__(self, count: int, remedy: str) -> None:
        super().__init__(count, remedy)
        self.count, self.remedy = count, remedy

    def __str__(self) -> str:
        return (
            f"this needs {Decimal(self.count):.3g} pulls of one arm in a block, past the 2^53 "
            f"up to which draws are exact; use {self.remedy}"
        )


@contextlib.contextmanager
def naming(place: str | None) -> Iterator[None]:
    """Say where in the input an error arose, be it fastpac's or that of a user's own code."""
    try:
        yield
    except Exception as error:
        if place is None or isinstance(error, MemoryError):
            raise
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        if isinstance(error, FastpacError):
            raise kind(f"{place}: {error}") from error.__cause__
        raise kind(f"{place}: {type(error).__name__}: {error}") from error
