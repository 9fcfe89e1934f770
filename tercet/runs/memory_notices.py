"""Where `trainer.max_memory` changed a run's numbers, or could not be kept."""

from collections.abc import Iterator

from tercet.data_modules.dataset import TRAIN
from tercet.trainers.fits import Fit
from tercet.trainers.footprint import TENSORFLOW_LIBRARIES, needed_memory


def memory_notices(fit: Fit) -> Iterator[str]:
    dataset, encoder, settings = fit.dataset, fit.encoding.encoder, fit.settings
    affordable = {}
    if encoder.effects and not settings.model.start_from:
        from tercet.data_modules.encoding.effects.fitting import affordable_effect_rows  # brings SciPy

        affordable["effects of text, levels and dates"] = affordable_effect_rows(dataset, fit.encoding.profile)
    if settings.model.name == "ensemble":
        from tercet.trainers.ensemble.trees import affordable_tree_rows

        affordable["trees"] = affordable_tree_rows(dataset, encoder)
    for part, n_rows in affordable.items():
        if n_rows < dataset.count(TRAIN):
            yield (
                f"To keep within trainer.max_memory, the {part} learned from {n_rows:,} of the "
                f"{dataset.count(TRAIN):,} training rows. With more memory they get more."
            )
    needed = needed_memory(dataset, settings) + TENSORFLOW_LIBRARIES
    if settings.backend.name == "tensorflow" and needed > dataset.memory_limit:
        yield (
            f"With TensorFlow's libraries, this run takes about {needed / 1e9:.1f} GB, which is more than "
            "trainer.max_memory. backend=numpy and backend=torch need less."
        )
