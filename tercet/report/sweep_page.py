"""The page of a sweep or a search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tercet.config.text import resolved, setting_text
from tercet.report.data_section import about
from tercet.report.loss_curves import TITLES, read_curves
from tercet.report.page import Block, Code, Facts, Gallery, Link, Page, PageTable, Picture
from tercet.report.pictures.curves import curves_together
from tercet.report.pictures.marks import MAX_DOTS
from tercet.report.pictures.settings import left_out_note, setting_effect
from tercet.report.summary import command_line, key_figures, repeat_blocks, result_sentence
from tercet.storage.config_file import saved_config
from tercet.storage.folder import REPORT, TRIALS, read_result
from tercet.storage.listing import table_name
from tercet.terminal.data import data_facts
from tercet.terminal.results import Result, score_table, trial_counts, trial_table
from tercet.terminal.text import counted, number

N_NAMED, MAX_CURVES, MAX_CURVE_EPOCHS = 3, 40, 300_000
MAX_SETTINGS, MAX_ERRORS = 12, 3


def sweep_page(folder: Path, result: Result) -> Page:
    config, trials, best = resolved(saved_config(folder)), result["trials"], result["best"]
    title, kicker = f"Predicting {config['data.target']}", f"{result['kind']} on {table_name(config)}"
    notices = [*result["notices"], *_errors(result)]
    header, rows = trial_table(result)
    caption = f"By {result['ranked_by']}, never by test rows: {trial_counts(result)}."
    sections: dict[str, list[Block]] = {
        "Trials": [
            PageTable(header, rows, caption=caption, left=(header.index("status"),), digits=6, rest=TRIALS),
            *_command_for_others(folder, result),
        ],
        "Curves": list(_curves(folder, result)),
        "Effect of each setting": list(_effects(result)),
    }
    if not best:
        return Page(title, kicker, f"None of the {len(trials):,} trials can be called the best.", sections, (), notices)

    best_folder = trial_folder(folder, best)
    best_result = read_result(best_folder)
    settings = ", ".join(f"{key}={setting_text(best[key])}" for key in result["keys"])
    lead = (
        f"Trial {best['trial']} is the best of {len(trials):,}, with {result['ranked_by']} "
        f"{number(best[result['ranked_by']], 4)}{settings and f' at {settings}'}. "
    ) + result_sentence(best_result, saved_config(best_folder))
    notices += [f"Trial {best['trial']}: {notice}" for notice in best_result["notices"]]
    link = Link(f"The full report of trial {best['trial']}", f"{best_folder.name}/{REPORT}")
    sections["The best trial"] = [
        PageTable(*score_table(best_result)),
        Facts([*about(config), *data_facts(best_result)]),
    ]
    sections["Repeat it"] = repeat_blocks("train", best_folder)
    return Page(title, kicker, lead, sections, key_figures(best_result), notices, link)


def trial_folder(folder: Path, trial: Result) -> Path:
    return folder / str(int(trial["trial"]))


def _command_for_others(folder: Path, result: Result) -> Iterator[Code]:
    if others := result["trials"][bool(result["best"]) :]:
        caption = f"This writes the full report of trial {others[0]['trial']}, and with its number that of any other."
        yield Code(command_line("report", trial_folder(folder, others[0])), caption)


def _errors(result: Result) -> Iterator[str]:
    by_error: dict[str, list[int]] = {}
    for trial in result["trials"]:
        if trial.get("error"):
            by_error.setdefault(trial["error"], []).append(trial["trial"])
    for error, (first, *others) in list(by_error.items())[:MAX_ERRORS]:
        yield f"Trial {first}{f' and {len(others):,} more' if others else ''}: {error}"
    if len(by_error) > MAX_ERRORS:
        yield f"For {counted(len(by_error) - MAX_ERRORS, 'other error')}, see {TRIALS}."


def _curves(folder: Path, result: Result) -> Iterator[Gallery]:
    """Of the leading trials, and of others spread over the ranks. A diverged one would flatten them all."""
    trained = [trial for trial in result["trials"] if trial.get("epochs") and trial["status"] != "diverged"]
    if not trained:
        return
    n_others = min(MAX_CURVES, MAX_CURVE_EPOCHS // max(trial["epochs"] for trial in trained)) - N_NAMED
    others = trained[N_NAMED:]
    chosen = trained[:N_NAMED] + (others[:: -(-len(others) // n_others)] if others and n_others > 0 else [])
    folders = [trial_folder(folder, trial) for trial in chosen]
    by_trial = {f"trial {path.name}": read_curves(path, read_result(path)) for path in folders}
    pictures = []
    for column, title in TITLES.items():
        if curves := [(name, found[column]) for name, found in by_trial.items() if column in found]:
            rest = [curve for _, curve in curves[N_NAMED:]]
            draw = partial(curves_together, name=column, leading=dict(curves[:N_NAMED]), others=rest)
            pictures.append(Picture(title, "", draw))
    caption = f"{len(chosen)} of the {counted(len(result['trials']), 'trial')}, the leading ones in colour."
    yield Gallery(pictures, caption=caption)


def _effects(result: Result) -> Iterator[Gallery]:
    name, keys = result["ranked_by"], result["keys"]
    if not (scored := [trial for trial in result["trials"] if trial.get(name) is not None]):
        return
    scores = np.array([trial[name] for trial in scored])
    pruned = np.array([trial["status"] == "pruned" for trial in scored])
    draw = partial(setting_effect, name=name, scores=scores, pruned=pruned, has_best=bool(result["best"]))
    settings = {key: [trial[key] for trial in scored] for key in keys[:MAX_SETTINGS]}
    pictures = [
        Picture(key, left_out_note(values), partial(draw, key=key, settings=values)) for key, values in settings.items()
    ]
    n_unscored = len(result["trials"]) - len(scored)
    sentences = [
        "Each dot is a trial" + f", of a sample of {MAX_DOTS:,} and the best" * (len(scored) > MAX_DOTS) + ".",
        "The other settings vary too." * (len(keys) > 1),
        f"Left out, for lack of a score: {counted(n_unscored, 'trial')}." * bool(n_unscored),
        f"Only the first {MAX_SETTINGS} of {len(keys)} settings have a picture." * (len(keys) > MAX_SETTINGS),
    ]
    yield Gallery(pictures, caption=" ".join(filter(None, sentences)))
