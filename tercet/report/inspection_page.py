"""The page of a table alone."""

import numpy as np

from tercet.config.settings import Config
from tercet.data_modules.dataset import TRAIN
from tercet.inspection import Inspection
from tercet.report.columns import by_relevance, by_role
from tercet.report.data_section import about, columns_table, outlier_boxes, relations, rows_table
from tercet.report.page import Block, Facts, Page
from tercet.runs.table_cache import TableCache
from tercet.storage.listing import table_name
from tercet.terminal.data import inspection_facts


def inspection_page(inspection: Inspection, config: Config, cache: TableCache) -> Page:
    facts, rows, limit = inspection.facts, inspection.rows, config.settings.data.outlier_z
    target, described = facts["target"], facts["columns"]
    used = {
        name: by_role(values, described[name]["role"])
        for name, values in inspection.sample.items()
        if described[name]["used"]
    }
    if target:
        actual = inspection.sample[target]
        used = {target: actual} | {name: used[name] for name in by_relevance(used, actual)}
    source = f"{'all' if len(rows) == facts['rows'] else f'a sample of {len(rows):,} of the'} {facts['rows']:,} rows"
    blocks: list[Block] = [
        Facts([*about(config.values), *inspection_facts(facts)]),
        columns_table(described, target, "Of all rows.", "tercet inspect --json"),
        *relations(used, target, source),
    ]
    if limit is not None and target:
        dataset = cache.dataset(config)
        kept = dataset.part[rows] == TRAIN
        before = np.flatnonzero(kept | np.isin(rows, dataset.outliers))
        blocks.append(
            outlier_boxes(used, before, np.flatnonzero(kept), dataset.count(TRAIN), len(dataset.outliers), limit)
        )
    blocks.append(rows_table(rows, inspection.sample, "First and last rows"))

    n_missing = sum(column["missing"] for column in described.values())
    lead = f"{facts['rows']:,} rows in {len(described):,} columns, with {n_missing:,} cells missing."
    notices = ["Outliers are only dropped for a target. Name one with --target."] * (limit is not None and not target)
    return Page(table_name(config.values), "table", lead, {"Data": blocks}, notices=notices)
