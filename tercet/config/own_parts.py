"""Builds a user's own data module or model from its `_target_`."""

from collections.abc import Mapping
from typing import Any

import hydra.utils
from hydra.errors import InstantiationException

from tercet.config.settings import flattened, nested
from tercet.config.text import escaped
from tercet.errors import ConfigError


def instantiate(arguments: Mapping[str, Any]) -> Any:
    safe = nested({key: escaped(value) for key, value in flattened(arguments).items()})
    try:
        return hydra.utils.instantiate(safe, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        raise ConfigError(f"{arguments['_target_']} failed: {type(cause).__name__}: {cause}") from error
