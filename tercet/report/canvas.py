"""The look of every picture, and its way to SVG and PNG.

Each picture is one Axes with fixed margins: the page can then reflow them, and no layout pass doubles the time.
"""

import html
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager

from tercet.report.numbers import TickLabels
from tercet.report.page import Picture
from tercet.report.shortening import WHOLE_NAMES

INK, MUTED, FAINT = "#1f2933", "#66727f", "#b8c0c9"
BLUE, ORANGE, GREEN = "#2f6fbd", "#e0661f", "#1f9277"
PALETTE = (BLUE, ORANGE, GREEN, "#9256b8", "#c7a016", "#d1497f", "#35aecb", "#7d5a44")
FONT_SIZE = 9
# In points: the size of a picture, and its margins.
SIZES = {"small": (176, 176), "panel": (300, 224), "wide": (430, 224), "square": (400, 380)}
LEFT, BOTTOM, RIGHT, TOP = 58, 36, 12, 22
DPI = 160
BOARD_DPI = 110  # TensorBoard shrinks a picture by dropping pixels, which breaks up the text of a larger one
# TensorBoard gets pixels, so its pictures need one of these for Korean, Chinese or Japanese names.
CJK_FONT_FILES = (
    "NotoSansCJK-Regular.ttc",
    "NotoSansCJKkr-Regular.otf",
    "NotoSansCJKjp-Regular.otf",
    "NanumGothic.ttf",
    "malgun.ttf",
    "AppleSDGothicNeo.ttc",
)
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # real text, which the browser draws in any script
    "svg.hashsalt": "tercet",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": FONT_SIZE,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f3",
    "lines.linewidth": 1.6,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0.2,
    "legend.borderaxespad": 0.1,
    **dict.fromkeys(["xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 8),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
}


@contextmanager
def styled() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are, and without changing them."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    fonts = ["DejaVu Sans", *cjk_font()]
    with matplotlib.rc_context(defaults | STYLE | {"font.family": fonts}):
        yield


@cache
def cjk_font() -> list[str]:
    """Its name, if there is one. The system is asked, because matplotlib lists the fonts only at its first use."""
    installed = {Path(file).name: file for file in findSystemFonts()}
    if not (files := [installed[name] for name in CJK_FONT_FILES if name in installed]):
        return []
    fontManager.addfont(files[0])
    return [FontProperties(fname=files[0]).get_name()]


def draw(picture: Picture) -> tuple[Figure, dict[str, str]]:
    """Also gives the names that were cut to fit, by their cut text."""
    width, height = SIZES[picture.size]
    figure = Figure(figsize=(width / 72, height / 72), dpi=DPI)
    axes = figure.add_axes((LEFT / width, BOTTOM / height, 1 - (LEFT + RIGHT) / width, 1 - (BOTTOM + TOP) / height))
    axes.locator_params(nbins=6)
    axes.xaxis.set_major_formatter(TickLabels())
    axes.yaxis.set_major_formatter(TickLabels())
    WHOLE_NAMES.set({})
    picture.draw(axes)
    return figure, WHOLE_NAMES.get()


def as_png(figure: Figure) -> bytes:
    figure.savefig(stream := io.BytesIO(), format="png", dpi=BOARD_DPI, pil_kwargs={"compress_level": 3})
    return stream.getvalue()


def as_svg(figure: Figure, whole_names: Mapping[str, str]) -> str:
    """To stand inside HTML, among others: without a prolog, metadata or the ids that all of them would share."""
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(stream := io.StringIO(), format="svg", metadata=metadata)
    svg = stream.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"(?<=>)[^<>]*…[^<>]*(?=</text>)", lambda text: _with_tooltip(text[0], whole_names), svg)


def _with_tooltip(escaped: str, whole_names: Mapping[str, str]) -> str:
    text = html.unescape(escaped)
    cut = max((cut for cut in whole_names if cut in text), key=len, default=None)
    return f"{escaped}<title>{html.escape(text.replace(cut, whole_names[cut]))}</title>" if cut else escaped
