"""Every tercet command in the manual runs, in order, and prints what the manual shows. Every link leads somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import ROOT, start_tercet

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_REPORTS = ("README.md", "tutorial.md", "reports.md")  # they take most of a command's time
NEEDS_OTHER_MACHINES = re.compile(r"cluster=(?!local\b)")  # test_cluster.py starts a scheduler for these


def commands_of(page):
    blocks = re.findall(r"^```(?:bash|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    lines = [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    own = [line for line in lines if line.startswith(("tercet ", "scripts/run "))]
    return [shlex.split(line, comments=True)[1:] for line in own if not NEEDS_OTHER_MACHINES.search(line)]


@pytest.fixture
def users_files(cli):
    random = np.random.default_rng(0)
    sales = pd.DataFrame({"Region": random.choice(["North", "South"], 80), "Price": random.uniform(5, 20, 80).round(2)})
    sales["Visitors"] = random.integers(100, 500, 80)
    sales[:5].to_csv("new.csv", index=False)
    sales[:9].assign(Revenue=1000).to_csv("later.csv", index=False)
    sales.assign(Revenue=sales.Price * sales.Visitors).to_excel("sales.xlsx", index=False)
    sales.assign(status=np.where(sales.Price + random.normal(0, 3, 80) > 15, "bad", "good")).to_csv("loans.csv")
    days = pd.DataFrame({"Date": pd.date_range("2024-01-01", periods=90), "Sold": random.poisson(20, 90)})
    days[:60].to_csv("sales.csv", index=False)
    days[60:].to_csv("next_month.csv", index=False)
    budgets = pd.DataFrame(random.uniform(0, 50, (30, 3)), columns=["TV", "Radio", "Newspaper"])
    budgets.assign(Sales=budgets.TV / 20 + random.normal(size=30)).to_csv("Advertising.csv")
    runpy.run_path(shutil.copy(ROOT / "examples/own_data/shop.py", "."), run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_run(cli, users_files, page):
    for name, content in re.findall(r"^```\w+\n# (\S+\.(?:py|yaml))\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    printed = ""
    for arguments in commands_of(page):
        if arguments[0] in ("train", "tune", "compare") and page.name not in WITH_REPORTS:
            arguments.append("report=false")
        if {"--config-dir", "--model-class"} & set(arguments):  # the user's modules stay out of this process
            process = start_tercet(*arguments)
            out, err = process.communicate()
            assert out and not process.returncode, err
        else:
            ended = cli(*arguments)
            assert ended.out or ended.err, arguments
            printed += ended.out
    for excerpt in re.findall(r"^```text\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        for line in excerpt.splitlines():
            assert " ".join(line.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / Path(file) if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
