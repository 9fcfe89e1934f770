"""The update rules' scalar factors, worked out on the host in float64 so that every device gets the same ones."""

from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.contract import ADAM_EPSILON, Job, Plan, Rates


def adam_coefficients(rate: Any, momentum: Any, beta2: Any, step: Any) -> tuple[Any, ...]:
    """For the step with this number, from 1. Both bias corrections are moved into the step size and epsilon."""
    root = np.sqrt(1 - beta2**step)
    return momentum, 1 - momentum, beta2, 1 - beta2, rate * root / (1 - momentum**step), ADAM_EPSILON * root


def step_coefficients(job: Job, rates: Rates, steps: Array, plan: Plan) -> Array:
    """A table (E, S, 8, K) for members that have taken `steps` so far. Its eight rows give the update

        g = g if active else 0
        w = w − shrink · w                                  on weight matrices only
        m = keep_first · m + take_first · g
        v = keep_second · v + take_second · g²
        w = w − step_size · m / (√v + epsilon)              without the division under sgd

    in their order there. A step that is not taken changes nothing, so a compiled program needs no branch.
    """
    rate = plan.rates.swapaxes(1, 2)
    active = np.arange(rate.shape[1])[:, None] < plan.n_steps[:, None]
    if job.rule == "adam":
        counts = steps + active.reshape(-1, len(steps)).cumsum(axis=0).reshape(active.shape)
        rule = adam_coefficients(rate, rates.momentum, job.beta2, np.maximum(counts, 1))
    else:
        rule = rates.momentum, 1, 1, 0, rate, 1
    taken: tuple[Any, ...] = 1, rate * rates.decay, *rule
    idle = 0, 0, 1, 0, 1, 0, 0, 1
    return np.stack([np.where(active, *pair) for pair in zip(taken, idle, strict=True)], axis=2).astype(job.x.dtype)
