"""runs."""

from argparse import Namespace

from tercet.storage.folder import to_json
from tercet.storage.listing import list_folder
from tercet.terminal.listing import describe_runs
from tercet.terminal.text import notice, say


def runs(arguments: Namespace) -> None:
    entries = list_folder(arguments.folder, arguments.sort)
    if arguments.json:
        say(to_json([entry.as_row() for entry in entries]), end="")
    elif entries:
        say(describe_runs(entries, arguments.folder))
    else:
        notice(f"There are no runs in {arguments.folder}.")
