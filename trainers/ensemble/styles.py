"""The three kinds of member. No one kind suits all tables, so all are trained, and then weighed."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.shape import Shape

# Each number's waves have these frequencies, in cycles per standard deviation of its normal score.
FREQUENCIES = np.geomspace(0.1, 10, 10)
# A column that the trees never used still gets this share of the top one's gain.
LEAST_GAIN = 1e-3


@dataclass(frozen=True)
class Style:
    name: str
    rate: float  # as a multiple of a single network's
    dropout: float  # as a multiple of model.dropout
    focus: float  # a column's input grows with this power of its gain; 0 treats all alike
    waves: float  # the amplitude of the slowest wave
    penalty: float  # on the first layer and the amplitudes, which together shrink useless inputs to nothing
    first_layer: float  # its starting size, as a multiple of the usual
    # Only a style with cuts has its plain columns focused too, because that takes a copy of the rows.
    cuts: bool = False

    def emphasis(self, gains: Array, top_gain: float) -> Array:
        return (gains / top_gain + LEAST_GAIN) ** self.focus if top_gain else np.full(len(gains), 0.5)

    def adapt(self, shape: Shape, weights: Array, emphasis: Array, random: np.random.Generator) -> None:
        """Turns a network's starting weights into this style's. `emphasis` is that of each embedded column."""
        parts = shape.split(weights)
        parts["weight0"] *= self.first_layer
        if shape.n_embedded:
            size = parts["phase"].shape
            parts["frequency"][:] = FREQUENCIES * random.uniform(0.7, 1.4, size)
            parts["phase"][:] = random.uniform(-math.pi, math.pi, size)
            # Amplitudes that fall with the frequency add up to a random walk: rough, but mostly slow.
            parts["amplitude"][:] = self.waves * emphasis[:, None] * FREQUENCIES[0] / FREQUENCIES

    def penalties(self, shape: Shape) -> Array:
        penalties = np.zeros(shape.n_weights)
        for name, part in shape.split(penalties).items():
            part[:] = self.penalty * (name in ("weight0", "amplitude"))
        return penalties


STYLES = (
    Style("detailed", rate=3, dropout=0.5, focus=0.3, waves=2, penalty=1e-4, first_layer=0.3),
    Style("sharp", rate=2, dropout=1, focus=0.4, waves=2, penalty=3e-3, first_layer=0.3, cuts=True),
    Style("smooth", rate=1, dropout=1, focus=0, waves=0.15, penalty=1e-4, first_layer=1),
)
