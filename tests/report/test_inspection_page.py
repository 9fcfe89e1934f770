import pandas as pd

from pages import Page
from support import ROOT


def test_inspect_writes_the_data_part_alone(cli, tmp_path):
    cli("inspect", "experiment=ozone", "--output", "page.html")
    page = Page(tmp_path / "page.html")
    assert set(page.pictures) == {"Correlations", "Pair plot", "Ozone", "Solar.R", "Wind", "Temp"}
    assert "Ozone numeric target 37 42.129" in page.text and "111 training rows before, and 86" in page.text
    table = pd.read_csv(ROOT / "data_modules/tables/ozone.csv")
    assert f"{table.Ozone.corr(table.Temp):.2f}" in page.pictures["Correlations"]
