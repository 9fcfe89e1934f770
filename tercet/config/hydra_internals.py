"""Every use of Hydra's private modules.

Its public `initialize` and `compose` need the process's one global Hydra, which a user's own application may hold, and
offer no way to a launcher. pyproject.toml caps Hydra's version for the sake of this file.
"""

from collections.abc import Sequence

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

USER = "command-line"  # Hydra's name for the provider of a --config-dir


class Loader(ConfigLoaderImpl):
    """Composes tercet's groups, with those in the user's folders before them."""

    def __init__(self, folders: Sequence[str]) -> None:
        search_path = create_config_search_path("pkg://tercet.conf")
        for folder in folders:
            search_path.prepend(USER, f"file://{folder}", anchor="main")
        super().__init__(search_path)

    def files(self, primary: str, lines: Sequence[str]) -> list[tuple[str, str, ConfigResult]]:
        """The group, the package and the content of each file that these overrides compose."""
        defaults = self.compute_defaults_list(primary, list(lines), RunMode.RUN).defaults
        return [
            (str(default.config_path).rpartition("/")[0], default.package or "", file)
            for default in defaults
            if (file := self.repository.load_config(str(default.config_path)))
        ]

    def chosen_groups(self, primary: str, lines: Sequence[str]) -> set[str]:
        """The groups whose option is chosen by these overrides, or by an `override` in a composed file."""
        return set(self.compute_defaults_list(primary, list(lines), RunMode.RUN).overrides.override_choices)


def launcher_context(loader: ConfigLoader, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))
