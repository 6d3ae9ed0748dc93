"""The least that a program with a cached Numba function can do."""

import numba

print(numba.njit(cache=True)(lambda arm: arm + 1)(0))
