"""What Q-learning and Delayed Q-learning share."""

import numpy as np

from fastpac.learners.layout import Layout
from fastpac_kernels.learners.action_values import Table


def new_table(layout: Layout, value: float) -> Table:
    return Table(
        np.full(layout.n_pairs, float(value)), layout.filled(value), layout.pairs[:-1].copy()
    )
