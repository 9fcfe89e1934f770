"""The way of a linear model from its starting weights to its optimum."""

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import ONE_BLAS_THREAD
from tercet.trainers.linear.interior_point import interior_point
from tercet.trainers.linear.problem import Problem
from tercet.trainers.linear.quasi_newton import method_name, quasi_newton
from tercet.trainers.member import Iterate


class Path:
    """Each iterate is computed when it is first asked for, and only once.

    A checkpoint holds nothing of the method's state, so a resumed run walks the path again from its start.
    """

    def __init__(self, problem: Problem, start: Array) -> None:
        self.problem, smooth = problem, problem.loss.smooth
        self.method = method_name(problem) if smooth else "interior point"
        self._coming = (quasi_newton if smooth else interior_point)(problem, start.astype(np.float64))
        self._known: list[Iterate] = []

    def iterate(self, number: float) -> Iterate:
        """Counted from 0. Beyond the end of the path, it is the last."""
        # The methods have threads of their own, and BLAS's would go on spinning on the same cores.
        with ONE_BLAS_THREAD, np.errstate(all="ignore"):
            while len(self._known) <= number and not (self._known and self._known[-1].is_last):
                self._known.append(next(self._coming))
        return self._known[int(min(number, len(self._known) - 1))]

    def arrives(self) -> bool:
        """Whether it ends at the optimum, and not for want of a step that gains."""
        last = self.iterate(np.inf)
        return last.is_last and last.rate > 0

    @property
    def optimum(self) -> Array:
        return self.iterate(np.inf).weights
