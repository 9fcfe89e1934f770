"""How cells vote between spellings: the two decimal marks, or the three orders of a date."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

from tercet.data_modules.table import Array

Pair = tuple[str, str]
Place = tuple[int, str]  # a cell's line and text
_CLEAR_MAJORITY = 3  # so many times the opposing votes


def is_proof(n_telling: int, n_ambiguous: int, in_prediction: bool = False) -> bool:
    """One cell can decide a handful of others, but a typo must not decide hundreds. Prediction asks for more."""
    return n_telling > 0 and n_telling >= math.sqrt(n_ambiguous) / (1 if in_prediction else 3)


@dataclass
class Votes:
    """Counts of cells, by the spellings in which they can be read."""

    fits: Counter[str] = field(default_factory=Counter)
    telling: Counter[Pair] = field(default_factory=Counter)  # fit the first spelling, but not the second
    ambiguous: Counter[Pair] = field(default_factory=Counter)  # fit both, with different values
    first_ambiguous: dict[Pair, Place] = field(default_factory=dict)

    def add(
        self,
        fits: Mapping[str, Array],
        differ: Callable[[str, str], Array],
        counts: Array,
        first_place: Callable[[Array], Place],
    ) -> None:
        """The masks and `counts` have an entry for each distinct text."""
        self.fits.update({spelling: int(counts[mask].sum()) for spelling, mask in fits.items()})
        for pair in permutations(fits, 2):
            first, second = fits[pair[0]], fits[pair[1]]
            self.telling[pair] += int(counts[first & ~second].sum())
            if (ambiguous := first & second & differ(*pair) & (counts > 0)).any():
                self.ambiguous[pair] += int(counts[ambiguous].sum())
                if pair not in self.first_ambiguous:
                    self.first_ambiguous[pair] = first_place(ambiguous)

    def __add__(self, other: "Votes") -> "Votes":
        return Votes(
            self.fits + other.fits,
            self.telling + other.telling,
            self.ambiguous + other.ambiguous,
            other.first_ambiguous | self.first_ambiguous,
        )

    def doubt(self, spellings: Sequence[str]) -> Place | None:
        """The first cell on which these spellings disagree."""
        return min(filter(None, map(self.first_ambiguous.get, permutations(spellings, 2))), default=None)

    def unbeaten(self, spellings: Sequence[str], witness: "Votes", in_prediction: bool) -> list[str]:
        """The spellings that the witness's cells do not rule out for this column."""

        def beats(winner: str, loser: str) -> bool:
            n_for, n_against = witness.telling[winner, loser], witness.telling[loser, winner]
            return is_proof(n_for, self.ambiguous[winner, loser], in_prediction) and n_for > _CLEAR_MAJORITY * n_against

        return [spelling for spelling in spellings if not any(beats(rival, spelling) for rival in spellings)]

    def given(self, presumed: str, spellings: Sequence[str], file: "Votes") -> list[str]:
        """The presumed spelling, or the one that the file is plainly in, or both if that is in doubt."""
        rivals = [spelling for spelling in spellings if spelling != presumed]
        for witness in (self, file):
            rival = max(rivals, key=lambda spelling: witness.telling[spelling, presumed])
            n_for, n_against = witness.telling[presumed, rival], witness.telling[rival, presumed]
            n_ambiguous = self.ambiguous[presumed, rival]
            if n_against >= 2 * math.sqrt(n_ambiguous) and n_against > _CLEAR_MAJORITY * n_for:
                return [rival]
            if n_for > _CLEAR_MAJORITY * n_against or (n_for and not n_ambiguous):
                return [presumed]
        are_strays = not is_proof(n_against, n_ambiguous + n_for, in_prediction=True)
        return [presumed] if are_strays or not n_ambiguous else [presumed, rival]
