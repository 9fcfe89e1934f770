"""The page of one config on several backends."""

from functools import partial
from pathlib import Path

import numpy as np

from tercet.config.text import resolved
from tercet.report.data_section import about
from tercet.report.page import Block, Facts, Gallery, Page, PageTable, Picture
from tercet.report.pictures.curves import curves_together
from tercet.report.summary import key_figures, repeat_blocks, result_sentence
from tercet.storage.config_file import saved_config
from tercet.storage.folder import read_result
from tercet.storage.listing import table_name
from tercet.storage.logbook import read_history
from tercet.terminal.data import data_facts
from tercet.terminal.results import DIFFERENCE, Result, backend_table


def compare_page(folder: Path, result: Result) -> Page:
    config, backends = resolved(saved_config(folder)), result["backends"]
    histories = {name: read_history(folder / name) for name, row in backends.items() if row.get("epochs")}
    pictures = []
    for column, title in (("train_loss", "Training loss"), ("valid_loss", "Validation loss")):
        if curves := {name: of[column] for name, of in histories.items() if np.isfinite(of[column]).any()}:
            draw = partial(curves_together, name=column, leading=curves)
            pictures.append(
                Picture(title, "Curves that agree lie on top of each other, and their marks alternate.", draw)
            )
    sections: dict[str, list[Block]] = {
        "Backends": [
            PageTable(*backend_table(result), caption=DIFFERENCE, left=(0, 1, 2), digits=12),
            Gallery(pictures),
        ]
    }

    finished = [name for name, row in backends.items() if row["status"] == "finished"]
    lead, figures = f"{len(finished)} of {len(backends)} backends finished", []
    differences = [of for row in backends.values() if (of := row.get("largest_difference")) is not None]
    lead += f", and their losses differ by at most {max(differences):.2g} (relative)." if differences[1:] else "."
    if finished:
        own = read_result(folder / finished[0])
        lead, figures = f"{lead} {result_sentence(own, config)}", key_figures(own)
        sections["Data"] = [Facts([*about(config), *data_facts(own)])]
    sections["Repeat it"] = repeat_blocks("compare", folder)
    errors = [f"{name}: {row['error']}" for name, row in backends.items() if row.get("error")]
    return Page(
        f"Predicting {config['data.target']}", f"comparison on {table_name(config)}", lead, sections, figures, errors
    )
