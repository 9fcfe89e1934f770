"""Cuts long names to fit a picture, so that they still differ, and remembers them for tooltips."""

from collections.abc import Sequence
from contextvars import ContextVar
from os.path import commonprefix

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from tercet.terminal.text import visible

NAME_SIZE, MAX_NAME_WIDTH = 8, 96  # in points
N_CONTEXT = 3  # the characters kept at a name's start, and before the place where it differs from another
WHOLE_NAMES: ContextVar[dict[str, str]] = ContextVar("whole_names")  # of the picture being drawn, by their cut text


def fitted(text: str, width: float = MAX_NAME_WIDTH, size: float = NAME_SIZE) -> str:
    return fitted_apart([text], width, size)[0]


def fitted_apart(names: Sequence[str], width: float = MAX_NAME_WIDTH, size: float = NAME_SIZE) -> list[str]:
    """Names that a cut would make equal keep the part where they differ, or else get a number."""
    names = [visible(name) for name in names]
    cuts = [_cut(name, width, size) for name in names]
    shown: dict[str, str] = {}
    for name, cut in zip(names, cuts, strict=True):
        twins = [other for other, other_cut in zip(names, cuts, strict=True) if other_cut == cut and other != name]
        n_shared = max((len(commonprefix([name, twin])) for twin in twins), default=0)  # noqa: RUF071  no paths
        if cut != name and n_shared > 2 * N_CONTEXT:
            cut = _cut(f"{name[:N_CONTEXT]}…{name[n_shared - N_CONTEXT :]}", width, size, tail_share=0)
        shown.setdefault(name, f"{cut} ({len(shown) + 1})" if cut in shown.values() else cut)
    WHOLE_NAMES.get({}).update({cut: name for name, cut in shown.items() if cut != name})
    return [shown[name] for name in names]


def text_width(text: str, size: float = NAME_SIZE) -> float:
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0])


def _cut(text: str, width: float, size: float, tail_share: float = 1 / 3) -> str:
    """In the middle, since long names often differ only at their ends."""
    shown, n_kept = text, len(text)
    while n_kept > 2 and n_kept * size * 1.2 > width and (actual := text_width(shown, size)) > width:
        n_kept = max(min(n_kept - 1, int(n_kept * width / actual)), 2)
        n_tail = int(n_kept * tail_share)
        shown = f"{text[: n_kept - n_tail]}…{text[len(text) - n_tail :]}"
    return shown
