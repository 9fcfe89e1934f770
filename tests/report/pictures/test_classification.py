import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.report import canvas
from tercet.report.page import Picture
from tercet.report.pictures.classification import Judged, roc_curves


def test_the_legend_of_ten_classes_names_each_and_lies_beside_the_curves():
    judged = Judged(
        Target("y", tuple(f"a long name of kind {n}" for n in range(10))),
        np.arange(200) % 10,
        np.random.default_rng(0).random((200, 10)),
        np.ones(200),
    )
    with canvas.styled():
        figure, _ = canvas.draw(Picture("", "", lambda axes: roc_curves(axes, judged), "wide"))
        figure.draw_without_rendering()
        [axes] = figure.axes
        box = axes.get_legend().get_window_extent()
    assert len(axes.get_legend().texts) == 10
    assert axes.bbox.x1 < box.x0 and box.x1 < figure.bbox.x1 and box.y0 > 0
