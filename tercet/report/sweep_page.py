"""The page of a sweep or a search."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from tercet.config.text import resolved, setting_text
from tercet.report.data_section import about
from tercet.report.page import Block, Facts, Gallery, Page, PageTable, Picture
from tercet.report.pictures.curves import curves_together, setting_effect
from tercet.report.pictures.marks import MAX_DOTS
from tercet.report.summary import key_figures, repeat_blocks, result_sentence
from tercet.storage.config_file import saved_config
from tercet.storage.folder import TRIALS, read_result
from tercet.storage.listing import table_name
from tercet.storage.logbook import read_history
from tercet.terminal.data import data_facts
from tercet.terminal.results import Result, score_table, trial_counts, trial_table
from tercet.terminal.text import number

N_NAMED, MAX_CURVES, MAX_CURVE_EPOCHS = 3, 40, 300_000
MAX_SETTINGS, MAX_ERRORS = 12, 3


def sweep_page(folder: Path, result: Result) -> Page:
    config, trials, best = resolved(saved_config(folder)), result["trials"], result["best"]
    title, kicker = f"Predicting {config['data.target']}", f"{result['kind']} on {table_name(config)}"
    notices = [*result["notices"], *islice(_errors(result), MAX_ERRORS)]
    header, rows = trial_table(result)
    caption = f"By {result['ranked_by']}, never by test rows: {trial_counts(result)}."
    sections: dict[str, list[Block]] = {
        "Trials": [PageTable(header, rows, caption=caption, left=(header.index("status"),), digits=6, rest=TRIALS)],
        "Curves": list(_curves(folder, result)),
        "Effect of each setting": list(_effects(result)),
    }
    if not best:
        return Page(title, kicker, f"None of the {len(trials):,} trials can be called the best.", sections, (), notices)

    best_folder = folder / str(int(best["trial"]))
    own = read_result(best_folder)
    settings = ", ".join(f"{key}={setting_text(best[key])}" for key in result["keys"])
    lead = (
        f"Trial {best['trial']} is the best of {len(trials):,}, with {result['ranked_by']} "
        f"{number(best[result['ranked_by']], 4)}{settings and f' at {settings}'}. "
    ) + result_sentence(own, saved_config(best_folder))
    sections["The best trial"] = [PageTable(*score_table(own)), Facts([*about(config), *data_facts(own)])]
    sections["Repeat it"] = repeat_blocks("train", best_folder)
    return Page(title, kicker, lead, sections, key_figures(own), notices)


def _errors(result: Result) -> Iterator[str]:
    by_error: dict[str, list[int]] = {}
    for trial in result["trials"]:
        if trial.get("error"):
            by_error.setdefault(trial["error"], []).append(trial["trial"])
    for error, (first, *others) in by_error.items():
        yield f"Trial {first}{f' and {len(others):,} more' if others else ''}: {error}"


def _curves(folder: Path, result: Result) -> Iterator[Gallery]:
    """Of the leading trials, and of others spread over the ranks. A diverged one would flatten them all."""
    trained = [trial for trial in result["trials"] if trial.get("epochs") and trial["status"] != "diverged"]
    if not trained:
        return
    n_others = min(MAX_CURVES, MAX_CURVE_EPOCHS // max(trial["epochs"] for trial in trained)) - N_NAMED
    others = trained[N_NAMED:]
    chosen = trained[:N_NAMED] + (others[:: -(-len(others) // n_others)] if others and n_others > 0 else [])
    histories = {f"trial {of['trial']}": read_history(folder / str(int(of["trial"]))) for of in chosen}
    pictures = []
    for column, title in (("valid_loss", "Validation loss"), ("train_loss", "Training loss")):
        if curves := [(name, of[column]) for name, of in histories.items() if np.isfinite(of[column]).any()]:
            rest = [curve for _, curve in curves[N_NAMED:]]
            draw = partial(curves_together, name=column, leading=dict(curves[:N_NAMED]), others=rest)
            pictures.append(Picture(title, "", draw))
    yield Gallery(
        pictures, caption=f"{len(chosen)} of the {len(result['trials']):,} trials, the leading ones in colour."
    )


def _effects(result: Result) -> Iterator[Gallery]:
    name = result["ranked_by"]
    if not (scored := [trial for trial in result["trials"] if trial.get(name) is not None]):
        return
    scores, pruned = np.array([of[name] for of in scored]), np.array([of["status"] == "pruned" for of in scored])
    draw = partial(setting_effect, name=name, scores=scores, pruned=pruned, has_best=bool(result["best"]))
    pictures = [
        Picture(key, "", partial(draw, key=key, settings=[trial[key] for trial in scored]))
        for key in result["keys"][:MAX_SETTINGS]
    ]
    caption = "Each dot is a trial" + f", of a sample of {MAX_DOTS:,}" * (len(scored) > MAX_DOTS)
    yield Gallery(pictures, caption=f"{caption}." + " The other settings vary too." * (len(pictures) > 1))
