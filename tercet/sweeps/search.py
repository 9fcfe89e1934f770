"""A search: Optuna proposes batches of trials, which train as stacks, and poor ones are pruned."""

import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from tercet.config.compose import Request
from tercet.config.overrides import parse_override
from tercet.config.settings import Config, Values
from tercet.config.text import escaped, setting_text
from tercet.config.validation import MAX_TRIALS, check_keys, known_keys
from tercet.errors import ConfigError
from tercet.storage.study import Journal, quiet_optuna
from tercet.sweeps.pruning import Pruner, RungScore
from tercet.sweeps.ranking import score_to_minimise
from tercet.sweeps.sweep import SweepPlan, SweepRunner
from tercet.trainers.settings import unless_auto

USUAL_TRIALS = {"linear": 32, "mlp": 64, "ensemble": 8, "own": 16}
BATCH = 8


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
        "space": {axis.key: vars(axis.interval) if axis.interval else list(axis.values) for axis in space},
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
    """Finishes the trials under way, then proposes more until the trials or the time are spent.

    A proposal depends only on the plan and the earlier trials' results, so a resume proposes the same.
    """
    plan, search = sweep.plan, sweep.plan.search
    started = time.perf_counter() - search["seconds"]

    def save(pruner: Pruner) -> None:
        search["rungs"], search["seconds"] = list(map(list, pruner.scores)), time.perf_counter() - started
        plan.save(sweep.folder)

    scores = [RungScore(*entry) for entry in search.get("rungs", ())]
    seconds_left = (plan.base["tune.max_seconds"] or math.inf) - search["seconds"]
    pruner = Pruner(scores, plan.base["trainer.monitor"], seconds_left, save)
    search["trials"] = min(search["trials"], _count_points(search["space"]))
    journal = Journal(sweep.folder)
    with quiet_optuna():
        study = optuna.create_study()

    batch = range(len(plan.points))
    while True:
        save(pruner)
        sweep.train(sorted(set(batch) & set(sweep.unfinished())), pruner)
        ended = [_as_optuna_trial(sweep, number, pruner.scores) for number in batch]
        study.add_trials(ended)
        journal.add(ended)
        n_more = min(max(BATCH, 2 * sweep.executor.count_workers()), search["trials"] - len(plan.points))
        if n_more <= 0 or (plan.points and pruner.seconds_left <= 0):
            save(pruner)
            return
        batch = range(len(plan.points), len(plan.points) + n_more)
        for point in _propose(plan, study, batch):
            plan.add(point, _config(plan, request, point))


def _propose(plan: SweepPlan, study: optuna.Study, batch: range) -> list[Values]:
    space = plan.search["space"]
    if _count_points(space) == plan.search["trials"]:  # so few that each is tried, and none twice
        every_point = (dict(zip(space, values, strict=True)) for values in itertools.product(*space.values()))
        return list(itertools.islice((point for point in every_point if point not in plan.points), len(batch)))
    with quiet_optuna():
        seed = (plan.base["seed"] + batch.start) % 2**32
        study.sampler = TPESampler(seed=seed, n_startup_trials=BATCH, multivariate=True, constant_liar=True)
        proposals = [study.ask(_distributions(space)) for _ in batch]
        # The sampler ignores failed trials. Each proposal joins the study later, rounded and with its result.
        for proposal in proposals:
            study.tell(proposal, state=TrialState.FAIL)
    return [{key: _value(space[key], proposal.params[key]) for key in space} for proposal in proposals]


def _as_optuna_trial(sweep: SweepRunner, number: int, scores: Sequence[RungScore]) -> FrozenTrial:
    space, row = sweep.plan.search["space"], sweep.rows[number]
    # A divergence counts as the worst score, so that the sampler avoids it.
    complete = row["status"] in ("finished", "diverged")
    return create_trial(
        state=TrialState.COMPLETE if complete else TrialState.PRUNED if row["status"] == "pruned" else TrialState.FAIL,
        value=score_to_minimise(row, sweep.plan.base["trainer.monitor"]) if complete else None,
        params={
            key: value if isinstance(space[key], dict) else setting_text(value)
            for key, value in sweep.plan.points[number].items()
        },
        distributions=_distributions(space),
        intermediate_values={entry.epoch: entry.score for entry in scores if entry.trial == number},
    )


def _count_points(space: Mapping[str, Any]) -> float:
    return math.prod(math.inf if isinstance(range_, dict) else len(range_) for range_ in space.values())


def _config(plan: SweepPlan, request: Request, point: Values) -> Config:
    earlier = {key: escaped(value) for key, value in plan.base.items()}
    chosen = plan.search["fixed"] | point
    if request.earlier is not None:  # the plan comes from a folder, and not from the user's command
        request.groups.check_may_run(plan.base | chosen)
    return Request(groups=request.groups, earlier=earlier, trusts_earlier=True).config(chosen)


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


def _value(range_: Any, param: Any) -> Any:
    """A proposed number to three digits, so that it is easy to type, or the choice that a text stands for."""
    if isinstance(range_, dict):
        return param if isinstance(param, int) else min(max(float(f"{param:.3g}"), range_["low"]), range_["high"])
    return next(value for value in range_ if setting_text(value) == param)
