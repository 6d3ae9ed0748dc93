"""The columns of a sweep's table that are results, not settings; and symbols for the settings."""

VERSIONED = ("fastpac", "numba", "numpy", "python")
BANDED = ("samples", "failure_rate", "simple_regret", "error", "reward", "regret")
"""Each of these has a `_low`, a `_high` and an `_se` column too."""
BOUNDS = ("upper_bound", "lower_bound", "theorem_5_bound")
MEASURES = (
    *(f"{name}{end}" for name in BANDED for end in ("", "_low", "_high", "_se")),
    *("certified_rate", *BOUNDS, "seconds"),
)
SYMBOLS = {
    "epsilon": r"$\varepsilon$",
    "delta": r"$\delta$",
    "gamma": r"$\gamma$",
    "sigma": r"$\sigma$",
    "beta": r"$\beta$",
    "m_known": r"$m_{\mathrm{known}}$",
}
