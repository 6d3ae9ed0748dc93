"""The order in which to sum over a factored model's next values.

Once some variables have been summed over, what is left is a table. It has an axis for the present
value of each of their parents, and for the next value of each other variable. A set of variables is
a bit mask.
"""

import functools
import math
from collections.abc import Sequence

_BEAM = 24


class Tables:
    """Their sizes, for the variables of these sizes and parents."""

    def __init__(self, sizes: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        self.sizes, self._parents = sizes, [sum(1 << each for each in own) for own in parents]
        self.everything = (1 << len(sizes)) - 1
        self._known = {0: 0}

    def present(self, done: int) -> int:
        """The variables whose present values are axes."""
        if done not in self._known:
            last = done.bit_length() - 1
            self._known[done] = self.present(done ^ 1 << last) | self._parents[last]
        return self._known[done]

    def size(self, done: int) -> int:
        sizes = tuple(self.sizes)
        return _settings(sizes, self.present(done)) * _settings(sizes, self.everything ^ done)

    def along(self, order: Sequence[int]) -> list[int]:
        """The size after each sum."""
        done = 0
        return [self.size(done := done | 1 << variable) for variable in order]

    def good_order(self) -> tuple[int, ...]:
        """By a beam search for the least work. The variables' own order is kept where as good."""
        best: dict[int, tuple[int, tuple[int, ...]]] = {0: (0, ())}
        for _ in self.sizes:
            longer: dict[int, tuple[int, tuple[int, ...]]] = {}
            for done, (work, order) in best.items():
                for variable, size in enumerate(self.sizes):
                    if (after := done | 1 << variable) != done:
                        way = work + size * self.size(after), (*order, variable)
                        longer[after] = min(way, longer.get(after, way))
            best = dict(sorted(longer.items(), key=lambda item: item[1])[:_BEAM])
        return best[self.everything][1]


@functools.lru_cache(maxsize=2**14)
def _settings(sizes: tuple[int, ...], variables: int) -> int:
    return math.prod(size for place, size in enumerate(sizes) if variables >> place & 1)
