import matplotlib
import pytest

from browser import chromium_tab
from pages import MATH, SCRIPT, awkward_table, page_of
from tercet.report import canvas, write_report
from tercet.report.page import Picture


def test_names_are_text_whatever_the_fonts_and_settings(train, monkeypatch, recwarn):
    monkeypatch.setattr("tercet.report.canvas.cjk_font", list)
    run = train(awkward_table())
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        settings = dict(matplotlib.rcParams.copy().items())
        page = page_of(run)
        assert dict(matplotlib.rcParams.copy().items()) == settings
    for name in (SCRIPT, MATH, "평균 기온", "café"):
        assert name in page.pictures[name]
    assert "<script" not in page.source and "<img" not in page.source
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_the_page_opens_in_chromium_with_no_request_or_error(train):
    address, seen = write_report(train(awkward_table(), "data.outlier_z=3").path).as_uri(), []
    with chromium_tab(address, 390, 800) as tab:
        for event in ("console", "pageerror", "requestfailed", "dialog"):
            tab.on(event, lambda happened: seen.append(happened))
        tab.on("request", lambda request: request.url.startswith((address, "data:")) or seen.append(request))
        tab.goto(address)
        assert SCRIPT in tab.inner_text("main") and MATH in tab.inner_text("main")
        assert tab.locator("figure svg").count() > 12
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert not seen


def test_tensorboard_s_pictures_have_the_glyphs_of_korean_names(recwarn):
    if not canvas.cjk_font():
        pytest.skip("no font here has Korean")
    with canvas.styled():
        canvas.as_png(canvas.draw(Picture("", "", lambda axes: axes.set_xlabel("평균 기온")))[0])
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
