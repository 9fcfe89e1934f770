import numpy as np
import pytest
from matplotlib.figure import Figure

from tercet.report.pictures.settings import MAX_VALUES, left_out_note, setting_effect


def drawn(settings, pruned=()):
    axes, ranks = Figure().add_subplot(), np.arange(len(settings))
    setting_effect(axes, "key", settings, "score", 1.0 + ranks, np.isin(ranks, pruned), has_best=True)
    return axes


def tick_labels(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


@pytest.mark.parametrize(
    ("settings", "scale"),
    [
        ([0, 0.0001, 0.001, 0.01, 0.1, 1, 10], "symlog"),
        ([1e-4, 3e-4, 1e-3, 3e-3, 1e-2], "log"),
        (list(range(100)), "linear"),
        ([-1, 0.001, 0.01, 1, 10], "linear"),
    ],
)
def test_the_scale_suits_the_grid(settings, scale):
    assert drawn(settings).get_xscale() == scale


def test_values_are_in_order_of_size():
    assert tick_labels(drawn([[128], [16], [8], [16, 16]])) == ["[8]", "[16]", "[16,16]", "[128]"]
    assert tick_labels(drawn([128, None, 32])) == ["32", "128", "null"]


def test_of_many_values_the_best_are_kept_and_the_caption_says_so():
    settings = [[width] for width in range(40, 0, -1)]
    assert tick_labels(drawn(settings)) == [f"[{width}]" for width in range(41 - MAX_VALUES, 41)]
    assert "of 40 values" in left_out_note(settings) and not left_out_note(settings[:10])


def test_pruned_trials_are_marked():
    assert "pruned (ranked last)" in drawn([1, 2, 3], pruned=[2]).get_legend_handles_labels()[1]
