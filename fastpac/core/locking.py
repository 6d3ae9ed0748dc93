"""Locks that end with their process, and that survive its closing another handle on the file.

Ordinary POSIX locks, which SQLite uses, do not: copying the file drops them all.
"""

import contextlib
import os
import struct
import sys
import weakref

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


class FileLocks:
    """The locks of one owner."""

    def __init__(self) -> None:
        self._claim: tuple[str, int] | None = None
        self._shares: list[int] = []
        _HOLDERS.add(self)

    def claim(self, path: str) -> bool:
        """Make this file and hold it alone. False if another owner does."""
        while True:
            handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                if sys.platform == "win32":
                    msvcrt.locking(handle, msvcrt.LK_NBLCK, 1)
                else:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                os.close(handle)
                if isinstance(error, BlockingIOError | PermissionError):
                    return False
                raise
            # The last owner may have removed the file between our opening and locking it.
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(handle), os.stat(path)):
                    self._claim = path, handle
                    return True
            os.close(handle)

    def share(self, path: str, start: int, length: int) -> None:
        """On Linux, hold a lasting read lock on these bytes, which POSIX locks must respect."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._shares.append(os.open(path, os.O_RDONLY))
                request = struct.pack("hhqqq", fcntl.F_RDLCK, os.SEEK_SET, start, length, 0)
                fcntl.fcntl(self._shares[-1], fcntl.F_OFD_SETLK, request)

    def stop_sharing(self) -> None:
        while self._shares:
            os.close(self._shares.pop())

    def release(self, *, remove: bool = True) -> None:
        self.stop_sharing()
        if self._claim is not None:
            (path, handle), self._claim = self._claim, None
            # Elsewhere the file goes while it is still held; Windows cannot remove an open one.
            if sys.platform == "win32":
                os.close(handle)
            if remove:
                with contextlib.suppress(OSError):
                    os.remove(path)
            if sys.platform != "win32":
                os.close(handle)


_HOLDERS = weakref.WeakSet[FileLocks]()


def _let_go_in_child() -> None:
    """A forked worker that outlived a killed parent would otherwise keep its locks."""
    for holder in _HOLDERS:
        holder.release(remove=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)
