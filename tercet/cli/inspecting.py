"""inspect and report."""

from argparse import Namespace

import numpy as np

from tercet.cli.requests import request_of
from tercet.errors import ConfigError
from tercet.inspection import encoded_rows, inspect_table
from tercet.runs.table_cache import TableCache
from tercet.storage.folder import to_json
from tercet.terminal.data import describe_inspection, first_and_last_rows
from tercet.terminal.text import say, visible
from tercet.trainers.own.user_code import import_class


def inspect(arguments: Namespace) -> None:
    request = request_of(arguments)
    if arguments.output and arguments.output.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"--output writes a page, so {str(arguments.output)!r} must end in .html.")
    config, cache = request.config(), TableCache()
    inspection = inspect_table(config, cache)
    rows, columns = encoded_rows(config, cache) if arguments.encoded else (inspection.rows, inspection.sample)
    if arguments.json:
        encoded = (
            {"encoded": {name: np.asarray(values).tolist() for name, values in columns.items()}}
            if arguments.encoded
            else {}
        )
        say(to_json(inspection.facts | encoded), end="")
    else:
        say(describe_inspection(inspection.facts, config.settings.data.description), end="\n\n")
        if arguments.encoded:
            say("Training rows, as the model sees them:")
        say(first_and_last_rows(rows, columns))
    if arguments.output:
        from tercet.report import write_data_page

        write_data_page(inspection, config, cache, arguments.output)


def report(arguments: Namespace) -> None:
    from tercet.report import write_report

    for name in filter(None, [arguments.model_class, *arguments.allow]):
        import_class(name, arguments.config_dir)
    say(visible(str(write_report(arguments.run))))
