"""Reports: one HTML file that opens offline. Matplotlib is not imported until a page is written."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tercet.config.settings import Config
from tercet.errors import InternalError, TercetError, in_one_line
from tercet.inspection import Inspection
from tercet.process import GLOBAL_SETTINGS
from tercet.progress import working
from tercet.runs.table_cache import TableCache
from tercet.storage.failures import keep_traceback, message_of
from tercet.storage.folder import REPORT, RESULT, read_result, reading, write_file


@working("Writing the report")
def write_report(folder: Path) -> Path:
    """Of a run, sweep, search or comparison, from the folder's own files. A run's events get the main pictures.

    A sweep's best trial gets a page too, which the sweep's links to.
    """
    result = read_result(folder)
    with _drawing(folder):
        from tercet.report.board import replace_images
        from tercet.report.compare_page import compare_page
        from tercet.report.rendering import render
        from tercet.report.run_page import run_page
        from tercet.report.sweep_page import sweep_page, trial_folder

        build = {"run": run_page, "compare": compare_page}.get(result["kind"], sweep_page)
        with reading(folder / RESULT):
            page = build(folder, result)
        # Events in a sweep's own folder would show in TensorBoard as one more run.
        html, images = render(page, with_images=result["kind"] == "run")
    write_file(folder / REPORT, html)
    if images:
        replace_images(folder, result["epochs"], images)
    if result.get("best"):
        write_report(trial_folder(folder, result["best"]))
    return folder / REPORT


def try_report(folder: Path) -> tuple[Path | None, str | None]:
    """The page, or in one line why there is none."""
    try:
        return write_report(folder), None
    except TercetError as error:
        return None, " ".join(f"{error} The run is saved; to try again: tercet report {folder}".split())


def write_data_page(inspection: Inspection, config: Config, cache: TableCache, output: Path) -> None:
    with _drawing(None):
        from tercet.report.inspection_page import inspection_page
        from tercet.report.rendering import render

        html, _ = render(inspection_page(inspection, config, cache), with_images=False)
    write_file(output, html)


@contextmanager
def _drawing(folder: Path | None) -> Iterator[None]:
    """`folder` gets the traceback of a bug."""
    try:
        # The user cannot act on warnings of missing glyphs or empty columns.
        with GLOBAL_SETTINGS, warnings.catch_warnings(action="ignore"):
            yield
    except TercetError:
        raise
    except (ImportError, MemoryError, OSError) as error:
        raise TercetError(f"The report could not be drawn ({in_one_line(error)}).") from error
    except Exception as error:
        if folder is None:
            raise
        raise InternalError(f"The report could not be drawn. {message_of(keep_traceback(error, folder))}") from error
