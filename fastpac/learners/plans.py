"""The empty model and plans with which a learner starts."""

import numpy as np

from fastpac.learners.layout import Layout
from fastpac_kernels.core.records import new_records
from fastpac_kernels.learners.plans import Estimates, Plan, Queue


def new_estimates(layout: Layout) -> Estimates:
    return Estimates(np.zeros(layout.n_pairs, bool), np.zeros(layout.n_pairs))


def new_plan(
    layout: Layout,
    gamma: float,
    unmodelled: float,
    *,
    paid: bool,
    absolute: float = 0,
    relative: float = 0,
    steps: int = 1,
    random_ties: bool = False,
) -> Plan:
    return Plan(
        gamma=float(gamma),
        paid=float(paid),
        unmodelled=float(unmodelled),
        relative=float(relative),
        absolute=float(absolute),
        random_ties=random_ties,
        values=layout.filled(unmodelled),
        spare=layout.filled(0),
        choice=np.tile(layout.pairs[:-1], steps),
        queue=new_records(Queue),
        waiting=np.zeros(layout.n_states, np.int32),
        queued=np.zeros(layout.n_states, bool),
    )
