"""Exact standard normal draws by the ziggurat method (Marsaglia and Tsang, 2000)."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Floats, Words
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.core.streams import next_word, uniform

_LAYERS = 256
_TAIL = 3.6541528853610088


def _layer_edges() -> Floats:
    """Half-widths of layers of equal area under exp(-x^2/2); the first includes the tail."""
    height = math.exp(-0.5 * _TAIL**2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _layer_edges()
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


@kernel
def normal(stream: Words) -> float:
    while True:
        word = np.int64(next_word(stream))
        layer = word & (_LAYERS - 1)
        x = ((word >> 11) + 0.5) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        if layer == 0:
            while True:
                excess = -math.log(1.0 - uniform(stream)) / _TAIL
                if -2.0 * math.log(1.0 - uniform(stream)) > excess * excess:
                    return math.copysign(_TAIL + excess, x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-0.5 * x * x):
            return x
