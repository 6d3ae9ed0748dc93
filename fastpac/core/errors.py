"""The exceptions that fastpac raises."""


class FastpacError(Exception):
    """The root of every error that fastpac raises on purpose."""


class InputError(FastpacError, ValueError):
    """An argument, file or score has a value that cannot be used."""


class InputTypeError(FastpacError, TypeError):
    """An argument is of the wrong kind."""


class ConvergenceWarning(RuntimeWarning):
    """A solver stopped before it had proved the accuracy asked for."""
