from pages import page_of


def test_a_comparison_has_the_curves_together(train, monkeypatch):
    monkeypatch.setattr("tercet.trainers.backends.installed", lambda: ["numpy", "absent"])
    page = page_of(train("data=line", command="compare"))
    assert "numpy" in page.pictures["Training loss"]
    assert "1 of 2 backends finished" in page.text and "absent:" in page.text
