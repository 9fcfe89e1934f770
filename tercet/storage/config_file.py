"""A folder's config.yaml."""

from pathlib import Path

from tercet.config.settings import Config, Values
from tercet.config.text import escaped, read_yaml, to_yaml
from tercet.storage.config_sections import check_whole
from tercet.storage.folder import CONFIG, exists, reading, write_file
from tercet.storage.moved_data import moved_paths


def write_config(config: Config, folder: Path) -> str:
    text = to_yaml({key: value for key, value in config.values.items() if key != "out"})
    write_file(folder / CONFIG, text)
    return text


def saved_config(path: Path) -> Values:
    """That of a folder, or a file of the user's own, which need not be whole."""
    with reading(path):
        file = path if exists(path) and path.is_file() else path / CONFIG
    with reading(file):
        values = read_yaml(file)
        if file != path:
            check_whole(values)
    return values | {key: escaped(moved) for key, moved in moved_paths(values, file.parent).items()}
