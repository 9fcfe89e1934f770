"""Chromium, kept from every address but those that a test names."""

import os
import shutil
from contextlib import contextmanager

import pytest

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@contextmanager
def chromium_tab(allowed, width, height):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0, args=OFFLINE)
        tab = browser.new_page(viewport={"width": width, "height": height})
        tab.route(lambda address: not address.startswith(allowed), lambda route: route.abort())
        yield tab
        browser.close()
