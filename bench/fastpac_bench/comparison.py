"""What a benchmark is: one job, done by fastpac and by baselines, with a check that they agree."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

OURS, ONE_THREAD = "fastpac", "fastpac on one thread"


@dataclass(frozen=True)
class Contest:
    """Ready-to-time calls by name, `OURS` among them, and the check of ours against another."""

    contenders: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]
    units: Mapping[str, float] = field(default_factory=dict)
    """Where contenders do different amounts of work: how much, so that times are per unit."""
    setups: Mapping[str, Callable[[], None]] = field(default_factory=dict)
    """What some contenders need done, untimed, before each call."""
    bytes_read: int | None = None
    """For each unit of work, where throughput is the point."""
    is_right: Callable[[Any], bool] | None = None
    """Checks our result alone. A contest needs one if all its baselines may be missing."""

    def call(self, name: str) -> Any:
        if name in self.setups:
            self.setups[name]()
        return self.contenders[name]()


@dataclass(frozen=True)
class Comparison:
    name: str
    work: str
    """What fastpac's time is for, at the full size."""
    prepare: Callable[[bool], Contest]
    """Builds the problem, at its quick size if told to. This is not timed."""
    baselines: Mapping[str, float | None]
    """Each with the speed-up aimed for, if there is one."""
    on_all_cores: tuple[str, ...] = ()
    """The contenders that use every core. If that gives ours an edge, `ONE_THREAD` is timed too."""
    threads: int = 1
    """Ours, if it is not among those."""
    target_on_one_thread: float | None = None

    @property
    def contenders(self) -> tuple[str, ...]:
        has_edge = OURS in self.on_all_cores and not set(self.baselines) <= set(self.on_all_cores)
        return OURS, *[ONE_THREAD] * has_edge, *self.baselines


def against_one_thread(study: Callable[..., Any]) -> Contest:
    return Contest(
        {OURS: partial(study, workers=2), "one thread": partial(study, workers=1)}, operator.eq
    )
