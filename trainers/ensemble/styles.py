"""The three kinds of member. No one kind suits all tables, so all are trained, and then weighed."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.shape import Shape

# Each number's periodic embedding has these frequencies, in cycles per standard deviation of its normal score.
FREQUENCIES = np.geomspace(0.1, 10, 10)
# A column that the trees never used still gets this share of the top one's gain.
LEAST_GAIN = 1e-3
FIRST_LAYER = 0.3  # its starting size, as a multiple of the usual
MOST_PENALTY = 0.02


@dataclass(frozen=True)
class Style:
    name: str
    rate: float  # as a multiple of optimizer.lr
    dropout: float  # as a multiple of model.dropout
    focus: float  # a column's input grows with this power of its gain; 0 treats all alike
    amplitude: float  # of the lowest frequency in the periodic embeddings
    # The precision of a normal prior on the first layer and the amplitudes. It shrinks useless inputs to nothing.
    precision: float
    # Only a style with cuts has its plain columns focused too, because that takes a copy of the rows.
    cuts: bool = False

    def emphasis(self, gains: Array, top_gain: float) -> Array:
        return (gains / top_gain + LEAST_GAIN) ** self.focus if top_gain else np.full(len(gains), 0.5)

    def adapt(self, shape: Shape, weights: Array, emphasis: Array, random: np.random.Generator) -> None:
        """Turns a network's starting weights into this style's. `emphasis` is that of each embedded column."""
        parts = shape.split(weights)
        parts["weight0"] *= FIRST_LAYER
        if shape.n_embedded:
            size = parts["phase"].shape
            parts["frequency"][:] = FREQUENCIES * random.uniform(0.7, 1.4, size)
            parts["phase"][:] = random.uniform(-math.pi, math.pi, size)
            # Amplitudes that fall with the frequency add up to a random walk: rough, but mostly slow.
            parts["amplitude"][:] = self.amplitude * emphasis[:, None] * FREQUENCIES[0] / FREQUENCIES

    def penalties(self, shape: Shape, noise_per_row: float) -> Array:
        """A prior counts for more where the rows are few or noisy."""
        penalties = np.zeros(shape.n_weights)
        for name, part in shape.split(penalties).items():
            part[:] = min(self.precision * noise_per_row, MOST_PENALTY) * (name in ("weight0", "amplitude"))
        return penalties


STYLES = (
    Style("detailed", rate=1, dropout=0.25, focus=0.3, amplitude=3, precision=2),
    Style("smooth", rate=1.5, dropout=1, focus=0.4, amplitude=0.2, precision=35),
    Style("sharp", rate=1.5, dropout=0.5, focus=0.4, amplitude=2, precision=10, cuts=True),
)
