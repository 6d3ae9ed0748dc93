"""A shorter way through the compiler for kernels that only other kernels call.

Numba optimises and emits every function on its own, and then again within each caller. Only the
last is ever run. Leaving out the rest saves a quarter of the time, but overrides private methods,
so it is done only in the versions of Numba that it was tested with.
"""

from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_TESTED = (0, 61) <= numba.version_info.short <= (0, 68)


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Its own stand-in: without machine code, there is no environment to point to."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        pass


class _Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


OPTIONS = {"pipeline_class": _Pipeline} if _TESTED else {}
