"""The columns of a sweep's table that are results, not settings."""

VERSIONED = ("fastpac", "numba", "numpy", "python")
BANDED = ("samples", "failure_rate", "error", "reward", "regret")
"""Each of these has a `_low` and a `_high` column too."""
BOUNDS = ("upper_bound", "lower_bound", "theorem_5_bound")
MEASURES = (
    *(f"{name}{end}" for name in BANDED for end in ("", "_low", "_high")),
    *("certified_rate", *BOUNDS, "seconds"),
)
