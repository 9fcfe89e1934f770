"""What a page is made of. The template knows each block by the name of its class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from matplotlib.axes import Axes

MAX_TABLE_ROWS = 250

Size = Literal["small", "panel", "wide", "square"]


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    draw: Callable[[Axes], None]
    size: Size = "panel"
    tag: str | None = None  # in TensorBoard, for the main pictures


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class PageTable:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    caption: str = ""
    left: Sequence[int] = (0,)  # the columns of text
    digits: int = 7
    rest: str = "result.json"  # where the rows beyond MAX_TABLE_ROWS are


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    text: str
    caption: str = ""
    folded_under: str = ""


@dataclass(frozen=True)
class Link:
    text: str
    address: str  # relative to the page


Block = Gallery | PageTable | Facts | Code


@dataclass(frozen=True)
class Page:
    title: str
    kicker: str  # the small line above the title
    lead: str  # the result in a sentence
    sections: dict[str, list[Block]]
    figures: Sequence[tuple[str, str]] = ()  # the few numbers in large type, with their labels
    notices: Sequence[str] = ()
    link: Link | None = None
