"""Trains a stack that does not fit in memory in halves, one after the other."""

import gc
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tercet.data_modules.scanning import spans
from tercet.data_modules.table import Array
from tercet.machine import is_out_of_memory
from tercet.trainers.contract import Engine, Plan, Rates, State, Trace

Record = TypeVar("Record", Rates, State, Plan, Trace)
Result = TypeVar("Result")


class HalvingEngine:
    """An engine that, when memory runs out, starts afresh with half as many members at a time, down to one.

    A step that fails spoils the state on the device. So the host keeps the last state that it saw and the plans
    since, and runs those again.
    """

    def __init__(self, create_engine: Callable[[], Engine]) -> None:
        self._create_engine = create_engine
        self._engine: Engine | None = None
        self._max_members = 2**31

    def load(self, rates: Rates, state: State) -> None:
        self._rates, self._state = rates, state
        self._plans_since: list[Plan] = []  # those that have run since the host last saw the state
        self._retrying(self._hand_over)

    def run(self, plan: Plan) -> Trace:
        trace = self._retrying(lambda engine: self._run(engine, plan))
        # Fetching the state is cheaper than keeping plans that outweigh it.
        if sum(kept.rows.nbytes + kept.rates.nbytes for kept in self._plans_since) > 3 * self._state.weights.nbytes:
            self.state()
        return trace

    def state(self) -> State:
        self._state = self._retrying(lambda engine: self._state if self._is_split else engine.state())
        self._plans_since = []
        return self._state

    def outputs(self, weights: Array, rows: Array) -> Array:
        def in_parts(engine: Engine) -> Array:
            parts = spans(len(weights), self._max_members)
            return np.concatenate([engine.outputs(weights[part], rows[part]) for part in parts])

        return self._retrying(in_parts)

    @property
    def _n_members(self) -> int:
        return len(self._state.steps)

    @property
    def _is_split(self) -> bool:
        """If so, the host holds the state. If not, the engine does."""
        return self._n_members > self._max_members

    def _retrying(self, work: Callable[[Engine], Result]) -> Result:
        while True:
            try:
                self._engine = self._engine or self._create_engine()
                while self._is_split and self._plans_since:
                    self._run_in_parts(self._engine, self._plans_since[0])
                    del self._plans_since[0]
                return work(self._engine)
            except Exception as error:
                self._engine = None  # or a traceback could keep it alive
                n_tried = min(self._max_members, self._n_members)
                if n_tried == 1 or not is_out_of_memory(error):
                    raise
                self._max_members = -(-n_tried // 2)
            gc.collect()

    def _hand_over(self, engine: Engine) -> None:
        if not self._is_split:
            engine.load(self._rates, self._state)

    def _run(self, engine: Engine, plan: Plan) -> Trace:
        if self._is_split:
            return self._run_in_parts(engine, plan)
        trace = engine.run(plan)
        if self._n_members > 1:  # one member cannot be halved, and never runs a plan again
            self._plans_since.append(plan)
        return trace

    def _run_in_parts(self, engine: Engine, plan: Plan) -> Trace:
        traces, states = [], []
        for part in spans(self._n_members, self._max_members):
            engine.load(_select(self._rates, part), _select(self._state, part))
            traces.append(engine.run(_select(plan, (slice(None), part))))
            states.append(engine.state())
        self._state = _join(states, axis=0)
        return _join(traces, axis=1)


def _arrays(record: Record) -> dict[str, Array]:
    return {name: value for name, value in vars(record).items() if isinstance(value, np.ndarray)}


def _select(record: Record, index: slice | tuple[slice, slice]) -> Record:
    selected: Any = {name: np.ascontiguousarray(array[index]) for name, array in _arrays(record).items()}
    return replace(record, **selected)


def _join(records: list[Record], axis: int) -> Record:
    joined: Any = {name: np.concatenate([vars(part)[name] for part in records], axis) for name in _arrays(records[0])}
    return replace(records[0], **joined)
