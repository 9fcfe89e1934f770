"""Sweeping, searching and resuming, as both the command line and Python do them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from tercet.config.compose import Request
from tercet.config.launcher import has_launcher, launch
from tercet.config.validation import MAX_TRIALS
from tercet.errors import ConfigError, StorageError
from tercet.runs.names import run_name
from tercet.runs.single import Listener, check_not_shortened, continue_run
from tercet.runs.table_cache import TableCache
from tercet.storage.config_file import saved_config
from tercet.storage.failures import keeping_traceback
from tercet.storage.folder import PLAN, check_free, claim, locked, read_result, reading
from tercet.sweeps.cluster import connected
from tercet.sweeps.processes import train_in_processes
from tercet.sweeps.sweep import Executor, SweepPlan, SweepRunner, check_any_can_begin

RESUME_KEYS = (
    *("trainer.epochs", "trainer.max_seconds", "trainer.max_memory", "trainer.print_every"),
    *("backend", "device", "report", "cluster"),
)
SEARCH_KEYS = ("tune.trials", "tune.max_seconds")


def start_sweep(request: Request, cache: TableCache, listener: Listener) -> Path:
    points = list(request.points())
    configs = [request.config(point) for point in points]
    first, launched = configs[0], has_launcher(request)
    if any(config.settings.cluster != (None if launched else first.settings.cluster) for config in configs):
        raise ConfigError("A sweep runs in one place: give cluster one value, and no Hydra launcher with it.")
    plan = SweepPlan("sweep", dict(first.values))
    for point, config in zip(points, configs, strict=True):
        plan.add({key: config.values.get(key, value) for key, value in point.items()}, config)
    check_free(first.settings.out)
    with connected(configs, cache, len(configs)) as executor:
        check_any_can_begin(configs, cache, executor)
        with claim(first.settings.out, f"{run_name(*configs)}-sweep") as folder:
            sweep = SweepRunner(folder, plan, cache, listener, executor)
            with _recorded(sweep):
                if launched:
                    launch(request, folder, sweep.unfinished(), partial(_train_one, folder.resolve()))
                    sweep.recall()
                else:
                    train_in_processes(sweep, sweep.unfinished())
    return folder


def start_search(request: Request, cache: TableCache, listener: Listener) -> Path:
    from tercet.sweeps.search import plan_search, run_search

    plan, edges = plan_search(request)
    settings = edges[0].settings
    if not (settings.data.valid_size or settings.trainer.folds):
        raise ConfigError(
            "A search needs validation rows, but data.valid_size is 0. Set it to auto, or use trainer.folds."
        )
    check_free(settings.out)
    with connected(edges, cache, plan.search["trials"]) as executor:
        check_any_can_begin(edges, cache, executor)
        with claim(settings.out, f"{run_name(*edges)}-tune") as folder:
            sweep = SweepRunner(folder, plan, cache, listener, executor)
            with _recorded(sweep):
                run_search(sweep, request)
    return folder


def resume(folder: Path, request: Request, cache: TableCache, listener: Listener) -> None:
    """Finishes a run, a sweep or a search, or extends it to the request's `trainer.epochs` or `tune.trials`."""
    kind = kind_of(folder)
    if kind == "compare":
        raise ConfigError(f"{folder} is a comparison. Resume one of its runs, such as {folder / 'numpy'}.")
    allowed = RESUME_KEYS + SEARCH_KEYS * (kind == "search")
    if others := [key for key in request.overrides if key not in allowed]:
        raise ConfigError(
            f"{others[0]} cannot change in a resume; only {', '.join(allowed)} can. "
            f"For a new run from this config: tercet train --from {folder}"
        )
    request.earlier = {"data.positive": None} | saved_config(folder)  # a run of format 1 keeps its positive class
    config = request.config()
    if kind == "run":
        cache.read_as_before(folder)
        with locked(folder), connected([config], cache) as executor, keeping_traceback(folder):
            continue_run(folder, config, cache, listener, executor.create_trial)
        return
    with locked(folder), connected([config], cache, MAX_TRIALS) as executor:
        sweep = SweepRunner(folder, SweepPlan.load(folder), cache, listener, executor)
        plan = sweep.plan
        for values in (plan.base, *plan.changes):
            request.groups.check_may_run(values)
        changes = {
            key: config.values[key] for key in (key.replace("backend", "backend.name") for key in request.overrides)
        }
        if varied := [key for key in request.overrides if any(key in point for point in plan.points)]:
            raise ConfigError(f"{varied[0]} differs between the trials of {folder}, so a resume cannot set it for all.")
        plan.set_for_all(changes)
        plan.follow_moved_data(folder)
        sweep.recall()
        sweep.check_data()
        if "trainer.epochs" in changes:
            check_not_shortened(folder, config, max((row["epochs"] or 0 for row in sweep.rows.values()), default=0))
        extended = [n for n, row in sweep.rows.items() if row["status"] == "finished" and "trainer.epochs" in changes]
        with _recorded(sweep):
            if kind == "search":
                from tercet.sweeps.search import run_search

                sweep.train(extended)
                plan.search["trials"] = changes.get("tune.trials", plan.search["trials"])
                run_search(sweep, request)
            else:
                sweep.train(sorted([*sweep.unfinished(), *extended]))


def kind_of(folder: Path) -> str:
    """A sweep's own result follows from its trials', so it can be resumed without it."""
    with reading(folder):
        has_plan = (folder / PLAN).exists()
    return SweepPlan.load(folder).kind if has_plan else str(read_result(folder)["kind"])


@contextmanager
def _recorded(sweep: SweepRunner) -> Iterator[None]:
    sweep.begin()
    try:
        with keeping_traceback(sweep.folder):
            yield
    except BaseException as cause:
        with suppress(StorageError):
            sweep.write_result("failed" if isinstance(cause, Exception) else "interrupted")
        raise
    statuses = {row["status"] for row in sweep.rows.values()}
    sweep.write_result(next((status for status in ("finished", "diverged") if status in statuses), "failed"))


def _train_one(folder: Path, number: int) -> None:
    """A job of a Hydra launcher."""
    SweepRunner(folder, SweepPlan.load(folder), TableCache(), Listener(), Executor()).train([number])
