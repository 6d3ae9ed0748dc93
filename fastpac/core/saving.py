"""Writing a file so that an interruption never leaves half of it."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO

from fastpac.core.errors import InputError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path = os.path.realpath(os.path.expanduser(path))
    is_device = os.path.exists(path) and not os.path.isfile(path)
    draft = path if is_device else f"{path}.{os.getpid()}-{threading.get_ident()}.draft"
    try:
        with open(draft, "wb") as file:
            yield file
        if not is_device:
            os.replace(draft, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if not is_device:
            with contextlib.suppress(OSError):
                os.remove(draft)
