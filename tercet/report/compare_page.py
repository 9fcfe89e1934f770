"""The page of one config on several backends."""

from functools import partial
from pathlib import Path

from tercet.config.text import resolved
from tercet.report.data_section import about
from tercet.report.loss_curves import TITLES, read_curves
from tercet.report.numbers import readable
from tercet.report.page import Block, Facts, Gallery, Page, PageTable, Picture
from tercet.report.pictures.curves import curves_together
from tercet.report.summary import key_figures, repeat_blocks, result_sentence
from tercet.storage.config_file import saved_config
from tercet.storage.folder import read_result
from tercet.storage.listing import table_name
from tercet.terminal.data import data_facts
from tercet.terminal.results import DIFFERENCE, Result, backend_table


def compare_page(folder: Path, result: Result) -> Page:
    config, backends = resolved(saved_config(folder)), result["backends"]
    trained = [name for name, row in backends.items() if row.get("epochs")]
    by_backend = {name: read_curves(folder / name, read_result(folder / name)) for name in trained}
    pictures = []
    for column, title in reversed(TITLES.items()):
        if curves := {name: found[column] for name, found in by_backend.items() if column in found}:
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
    differences = [found for row in backends.values() if (found := row.get("largest_difference")) is not None]
    lead += (
        f", and their losses differ by at most {readable(max(differences), 2)} (relative)." if differences[1:] else "."
    )
    if finished:
        first = read_result(folder / finished[0])
        lead, figures = f"{lead} {result_sentence(first, config)}", key_figures(first)
        sections["Data"] = [Facts([*about(config), *data_facts(first)])]
    sections["Repeat it"] = repeat_blocks("compare", folder)
    errors = [f"{name}: {row['error']}" for name, row in backends.items() if row.get("error")]
    return Page(
        f"Predicting {config['data.target']}", f"comparison on {table_name(config)}", lead, sections, figures, errors
    )
