"""Fills the template with a page, drawing each picture once for the page and for TensorBoard."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tercet.report import canvas
from tercet.report.numbers import readable
from tercet.report.page import MAX_TABLE_ROWS, Page, Picture
from tercet.terminal.text import visible


def render(page: Page, with_images: bool) -> tuple[str, dict[str, bytes]]:
    """The HTML, and the main pictures as PNG by their tags."""
    images = {}

    def drawn(picture: Picture) -> Markup:
        figure, whole_names = canvas.draw(picture)
        if with_images and picture.tag:
            images[picture.tag] = canvas.as_png(figure)
        return Markup(canvas.as_svg(figure, whole_names))  # matplotlib escapes its text

    environment = Environment(
        loader=PackageLoader("tercet.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "drawn": drawn,
        "number": readable,
        "visible": visible,
        "kind": lambda block: type(block).__name__,
    }
    with canvas.styled():
        return environment.get_template("page.html").render(page=page, max_rows=MAX_TABLE_ROWS), images
