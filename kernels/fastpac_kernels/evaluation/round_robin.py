"""One arm's duels against many, on scores that all arms take in the same order."""

from fastpac_kernels.bandits.duels import BEATEN, Duel, Params, bet_on_pairs
from fastpac_kernels.core.arrays import Flags, Floats, Ints
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.core.records import Records


@kernel
def play_rivals(
    params: Params,
    duels: Records[Duel],
    wealths: Floats,
    bet_wealths: Floats,
    scores: Floats,
    starts: Ints,
    leader: int,
    is_rival: Flags,
) -> None:
    """Go on with each duel. An arm's scores lie from its start up to that of the next arm."""
    n_bets, own = len(params.bets), scores[starts[leader] : starts[leader + 1]]
    for arm in range(len(is_rival)):
        if is_rival[arm] and wealths[arm] < BEATEN:
            wealths[arm] = bet_on_pairs(
                params,
                duels[arm:],
                bet_wealths[arm * n_bets : (arm + 1) * n_bets],
                wealths[arm],
                own,
                scores[starts[arm] : starts[arm + 1]],
                params.epsilon,
            )
