"""Reading a report as its reader would."""

import html
import re

import pandas as pd

from support import mixed_table
from tercet.report import write_report

SCRIPT, MATH = "<script>alert(1)</script>", "$x^$"


class Page:
    def __init__(self, file):
        self.source = file.read_text(encoding="utf-8")
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.source)).split())
        self.commands = [html.unescape(line) for line in re.findall(r"<pre>(tercet [^<]*)</pre>", self.source)]
        # Each picture and the texts inside it, by its title. A later picture of one title hides an earlier one.
        self.drawings = {
            html.unescape(title): svg
            for title, svg in re.findall(r"<h4>([^<]*)</h4>.*?(<svg.*?</svg>)", self.source, re.DOTALL)
        }
        self.pictures = {
            title: [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)<", svg)]
            for title, svg in self.drawings.items()
        }

    def tooltips(self, title):
        return [html.unescape(text) for text in re.findall(r"<title>([^<]*)<", self.drawings[title])]


def page_of(run):
    return Page(write_report(run.path))


def awkward_table():
    table = mixed_table(80).rename(columns={"a": SCRIPT, "b": MATH, "c": "평균 기온", "kind": "café"})
    table["café"] = table["café"].replace({"east": "</svg><img src=x>", "west": "_$y^$"})
    return table.assign(when=pd.date_range("2020-01-01", periods=80, freq="9D"))
