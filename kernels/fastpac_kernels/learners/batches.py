"""A given number of samples of each pair, for learners that only want the tally."""

import functools
from collections.abc import Callable
from typing import Any

from fastpac_kernels.bandits.arms import Draw
from fastpac_kernels.core.arrays import Ints, Words
from fastpac_kernels.core.jit import annotations_of, specialise


@functools.lru_cache(maxsize=256)
def batch_sampler(draw: Draw) -> Callable[..., int]:
    def sample_batch(owed: Ints, cursor: Ints, source: Any, stream: Words, work_left: int) -> int:
        """Pay off `owed`, from the pair `cursor[0]` on."""
        pair, source.focus[0].first_pair = cursor[0], 0
        while pair < len(owed) and work_left > 0:
            if owed[pair] > 0:
                _, made, work = draw(source, pair, owed[pair], stream)
                owed[pair] -= made
                work_left -= work
            pair += owed[pair] == 0
        cursor[0] = pair
        return work_left

    return specialise(sample_batch, draw, **annotations_of(draw, "source"))
