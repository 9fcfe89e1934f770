"""train, tune, compare and resume. Each imports its own work, so that a plain run loads none of the others'."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tercet.cli.requests import request_of
from tercet.config.compose import Groups, Request
from tercet.errors import DivergedError
from tercet.runs.table_cache import TableCache
from tercet.storage.config_file import saved_config
from tercet.storage.failures import check_finished, errors_of
from tercet.storage.folder import read_result
from tercet.sweeps.single import start_single
from tercet.terminal.progress import ProgressPrinter
from tercet.terminal.results import ENDINGS, describe_result
from tercet.terminal.text import command, notice, say, visible

MAX_ERRORS = 3


def train(arguments: Namespace) -> None:
    request = request_of(arguments)
    with _progress() as progress:
        if request.sweeping:
            from tercet.sweeps import operations

            folder = operations.start_sweep(request, TableCache(), progress)
        else:
            folder = start_single(request.config(), TableCache(), progress)
    _present(folder)


def tune(arguments: Namespace) -> None:
    from tercet.sweeps import operations

    request = request_of(arguments)
    with _progress() as progress:
        folder = operations.start_search(request, TableCache(), progress)
    _present(folder)


def compare(arguments: Namespace) -> None:
    from tercet.sweeps.compare import compare_backends

    request = request_of(arguments)
    _present(compare_backends(request.config(), arguments.config_dir, lambda name: notice(f"Training on {name}...")))


def resume(arguments: Namespace) -> None:
    from tercet.sweeps import operations

    with _progress() as progress:
        operations.resume(
            arguments.run, Request(arguments.words, groups=Groups(arguments.config_dir)), TableCache(), progress
        )
    _present(arguments.run)
    ending = read_result(arguments.run).get("stopped_by")
    if ending in ("patience", "converged") and any(word.startswith("trainer.epochs=") for word in arguments.words):
        notice(
            f"Note: This run {ENDINGS[ending]}, so it takes no more epochs. To train regardless: "
            + command("tercet", "train", "--from", arguments.run, "trainer.early_stop=false", *arguments.words)
        )


@contextmanager
def _progress() -> Iterator[ProgressPrinter]:
    try:
        with ProgressPrinter() as progress:
            yield progress
    except KeyboardInterrupt:
        if progress.folder:
            notice(f"To continue: {command('tercet', 'resume', progress.folder)}")
        raise
    except DivergedError:
        if progress.folder:
            _write_report(progress.folder)
        raise


def _write_report(folder: Path) -> None:
    if saved_config(folder)["report"]:
        from tercet.report import try_report

        page, problem = try_report(folder)
        notice(problem) if problem else say(f"{'Report':<13}{visible(str(page))}")


def _present(folder: Path) -> None:
    """The result first, and only then the report, which takes longer."""
    result, config = read_result(folder), saved_config(folder)
    say(describe_result(result, folder))
    check_finished(result)
    _write_report(folder)
    notes = [*result.get("notices", ()), *errors_of(result)[:MAX_ERRORS]]
    if result["kind"] == "run" and config["data.name"] == "file" and result["model"] != "ensemble":
        notes.append("model=ensemble is usually the most accurate, and needs no tuning.")
    for note in notes:
        notice(f"Note: {note}")
