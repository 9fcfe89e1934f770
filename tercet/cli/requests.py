"""From the arguments of a command to a request for configs."""

import os
import re
from argparse import Namespace

from omegaconf import OmegaConf

from tercet.config.compose import Groups, Request
from tercet.config.text import to_yaml
from tercet.errors import ConfigError
from tercet.storage.config_file import saved_config
from tercet.terminal.text import say

_OVERRIDE = re.compile(r"[+~]{0,2}[\w.@/-]+=|~[\w.]+$")


def split_words(words: list[str]) -> tuple[str | None, list[str]]:
    """The file, if there is one, and the overrides. A path may hold `=`, as in year=2024/part.csv."""
    # Path.exists would raise on an override that is longer than a file's name can be.
    files = [word for word in words if not _OVERRIDE.match(word) or os.path.exists(word)]  # noqa: PTH110
    if len(files) > 1:
        raise ConfigError(
            f"{files[0]!r} and {files[1]!r} both look like files, and overrides are KEY=VALUE. "
            "For several files, give their folder or a glob in quotes."
        )
    return (files[0] if files else None), [word for word in words if word not in files]


def request_of(arguments: Namespace) -> Request:
    file, lines = split_words(arguments.words)
    given = {key: value for key, value in (("data.path", file), ("data.target", arguments.target)) if value is not None}
    earlier = saved_config(arguments.earlier.expanduser()) if arguments.earlier else None
    return Request(lines, given, Groups(arguments.config_dir, arguments.config_name), earlier, arguments.multirun)


def print_config(arguments: Namespace) -> None:
    """As Hydra's --cfg does."""
    request = request_of(arguments)
    if arguments.cfg != "job":
        say(OmegaConf.to_yaml(OmegaConf.masked_copy(request.hydra_config, "hydra")), end="")
    if arguments.cfg != "hydra":
        prefix = f"{arguments.package}." if arguments.package else ""
        values = {
            key.removeprefix(prefix): value for key, value in request.config().values.items() if key.startswith(prefix)
        }
        if not values:
            raise ConfigError(f"--package: the config has no section {arguments.package!r}.")
        say(to_yaml(values), end="")
