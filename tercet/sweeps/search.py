"""A search: Optuna proposes batches of trials, which train as stacks, and poor ones are pruned."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from tercet.config.compose import Request
from tercet.config.overrides import parse_override
from tercet.config.settings import Config, Values
from tercet.config.text import escaped, setting_text
from tercet.config.validation import MAX_TRIALS, check_keys, known_keys
from tercet.errors import ConfigError
from tercet.runs.trial import Trial
from tercet.storage.study import open_study
from tercet.sweeps.ranking import score_to_minimise
from tercet.sweeps.sweep import Pruner, SweepPlan, SweepRunner
from tercet.trainers.settings import unless_auto

USUAL_TRIALS = {"linear": 32, "mlp": 64, "ensemble": 8, "own": 16}
BATCH = 8
# Trials are compared at this epoch and at each tripling of it, and the best third go on. Earlier, a slow start
# says little about the end.
FIRST_RUNG = 12
REDUCTION = 3
PRUNER = partial(optuna.pruners.SuccessiveHalvingPruner, FIRST_RUNG, REDUCTION)


def plan_search(request: Request) -> tuple[SweepPlan, list[Config]]:
    """The plan, with no trial yet, and configs at the edges of the space, which have passed validation."""
    base = request.config()
    tune = base.settings.tune
    space = request.varied or [
        parse_override(f"{key}={text}", True)
        for key, text in tune.space.items()
        if text and key not in request.overrides
    ]
    if not space:
        raise ConfigError(
            "There is nothing to search. Give a range, such as optimizer.lr='tag(log,interval(1e-4,1e-2))'."
        )
    check_keys({*base.values, *(override.key for override in space)} - request.groups.names)
    # A group that is searched replaces its whole section, so the user's own values are set again each time.
    fixed = {
        key: escaped(base.values[key])
        for key, override in request.overrides.items()
        if not override.varies and key in base.values
    }
    search: dict[str, Any] = {
        "space": {one.key: vars(one.interval) if one.interval else list(one.values) for one in space},
        "fixed": fixed,
        "trials": unless_auto(tune.trials, MAX_TRIALS if tune.max_seconds else USUAL_TRIALS[base.settings.model.name]),
        "seconds": 0.0,
    }
    plan = SweepPlan("search", dict(base.values), search=search)
    edges = {
        key: [_number(key, range_["low"]), _number(key, range_["high"])] if isinstance(range_, dict) else range_
        for key, range_ in search["space"].items()
    }
    first = {key: values[0] for key, values in edges.items()}
    _distributions(search["space"])
    return plan, [
        _config(plan, request, first | {key: value}) for key, values in edges.items() for value in values[:50]
    ]


def run_search(sweep: SweepRunner, request: Request) -> None:
    """Finishes the trials under way, then proposes more until the trials or the time are spent."""
    plan = sweep.plan
    space, base = plan.search["space"], plan.base
    distributions, monitor = _distributions(space), base["trainer.monitor"]
    started = time.perf_counter() - plan.search["seconds"]
    deadline = started + (base["tune.max_seconds"] or math.inf)
    n_points = math.prod(math.inf if isinstance(range_, dict) else len(range_) for range_ in space.values())
    plan.search["trials"] = min(plan.search["trials"], n_points)

    with open_study(sweep.folder, PRUNER()) as study:
        for point in plan.points[len(study.get_trials(deepcopy=False)) :]:  # what a damaged journal lost
            params = {key: of if isinstance(space[key], dict) else setting_text(of) for key, of in point.items()}
            study.add_trial(create_trial(state=TrialState.RUNNING, params=params, distributions=distributions))
        asked: dict[int | None, optuna.Trial] = {}
        while True:
            known = [of for of in study.get_trials(deepcopy=False) if of.state != TrialState.WAITING]
            for proposed in known[len(plan.points) :]:
                # A kill can leave a proposal half recorded.
                params = {key: proposed.params.get(key) for key in space}
                point = {key: _value(space[key], key, param) for key, param in params.items()}
                plan.add(point, _config(plan, request, point))
            plan.search["seconds"] = time.perf_counter() - started
            plan.save(sweep.folder)
            running = [proposed.number for proposed in known if proposed.state == TrialState.RUNNING]
            sweep.train(sorted(set(running) & set(sweep.unfinished())), _Pruner(study, asked, monitor, deadline))
            for number in running:
                _tell(study, number, sweep.rows[number], monitor)
            n_workers = sweep.executor.count_workers()
            n_more = min(max(BATCH, 2 * n_workers), plan.search["trials"] - len(plan.points))
            if n_more <= 0 or (plan.points and time.perf_counter() >= deadline):
                plan.search["seconds"] = time.perf_counter() - started
                plan.save(sweep.folder)
                return
            seed = (base["seed"] + len(plan.points)) % 2**32
            study.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=BATCH, multivariate=True, constant_liar=True
            )
            if n_points == plan.search["trials"]:  # so few that each is tried, and none twice
                every_point = itertools.product(*(map(setting_text, values) for values in space.values()))
                for texts in itertools.islice(every_point, len(plan.points), len(plan.points) + n_more):
                    study.enqueue_trial(dict(zip(space, texts, strict=True)), skip_if_exists=True)
            asked = {(trial := study.ask(distributions)).number: trial for _ in range(n_more)}


class _Pruner(Pruner):
    def __init__(
        self, study: optuna.Study, asked: Mapping[int | None, optuna.Trial], monitor: str, deadline: float
    ) -> None:
        self._study, self._asked, self._monitor, self._deadline = study, asked, monitor, deadline
        self.reports = []
        self._next_rung: dict[int | None, int] = dict.fromkeys(asked, FIRST_RUNG)

    def stepped(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            at_rung = trial.n_epochs >= self._next_rung.get(trial.number, math.inf)
            trainer = trial.config.settings.trainer
            # Cut short, a fit that follows others would be saved under their score.
            if time.perf_counter() >= self._deadline and not (trainer.folds or trainer.refit):
                trial.stop("time")
            elif at_rung and trial.config.settings.model.name != "linear":
                self._next_rung[trial.number] *= REDUCTION
                if scores := trial.history().get(column := f"valid_{self._monitor}"):
                    best = min(score_to_minimise({column: of}, self._monitor) for of in scores)
                    if self._is_poor(trial.number, best, trial.n_epochs):
                        trial.stop("pruned")

    def copy_for_worker(self, numbers: Sequence[int]) -> Callable[[], Pruner]:
        own = [number for number in numbers if number in self._asked]
        known = self._study.get_trials(deepcopy=False)
        return partial(_pruner_on_worker, known, own, self._monitor, self._deadline - time.perf_counter())

    def merge(self, reports: Sequence[Any]) -> None:
        for report in reports:
            self._is_poor(*report)

    def _is_poor(self, number: int | None, score: float, epoch: int) -> bool:
        """Asking also enters the score in its rung."""
        self.reports.append((number, score, epoch))
        self._asked[number].report(score, epoch)
        return self._asked[number].should_prune()


def _pruner_on_worker(known: list[FrozenTrial], numbers: list[int], monitor: str, seconds_left: float) -> Pruner:
    """With a copy of the study in memory, where a trial's id is its number."""
    study = optuna.create_study(pruner=PRUNER())
    study.add_trials(known)
    asked: dict[int | None, optuna.Trial] = {number: optuna.Trial(study, number) for number in numbers}
    return _Pruner(study, asked, monitor, time.perf_counter() + seconds_left)


def _tell(study: optuna.Study, number: int, row: Mapping[str, Any], monitor: str) -> None:
    if row["status"] in ("finished", "diverged"):  # a divergence counts as the worst score, so that it is avoided
        study.tell(number, score_to_minimise(row, monitor))
    else:
        study.tell(number, state=TrialState.PRUNED if row["status"] == "pruned" else TrialState.FAIL)


def _config(plan: SweepPlan, request: Request, point: Values) -> Config:
    earlier = {key: escaped(value) for key, value in plan.base.items()}
    return Request(groups=request.groups, earlier=earlier).config(plan.search["fixed"] | point)


def _distributions(space: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    distributions: dict[str, BaseDistribution] = {}
    for key, range_ in space.items():
        if not isinstance(range_, dict):
            distributions[key] = CategoricalDistribution([setting_text(value) for value in range_])
            continue
        low, high = _number(key, range_["low"]), _number(key, range_["high"])
        if low > high or (range_["log"] and low <= 0):
            raise ConfigError(f"{key}: an interval runs from low to high, and above 0 if it is tagged log.")
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        distributions[key] = kind(low, high, log=range_["log"])  # type: ignore[arg-type]
    return distributions


def _number(key: str, value: float) -> float:
    hint = known_keys().get(key)
    return round(value) if hint is int or int in get_args(hint) else float(value)


def _value(range_: Any, key: str, param: Any) -> Any:
    if isinstance(range_, dict):
        number = _number(key, range_["low"] if param is None else param)
        return number if isinstance(number, int) else min(max(float(f"{number:.3g}"), range_["low"]), range_["high"])
    return next((value for value in range_ if setting_text(value) == param), range_[0])
