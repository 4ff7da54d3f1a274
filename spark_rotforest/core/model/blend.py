"""How a blend weighs its forest against its boosters."""

from dataclasses import dataclass

import numpy as np

from spark_rotforest.core.targets.calibration import Calibration
from spark_rotforest.core.targets.losses import Loss


@dataclass(frozen=True)
class Blend:
    share: float = 0.0  # the boosters'. A part that has none is not in the model.
    rounds: tuple[int, ...] = ()  # of each booster that was grown
    calibration: Calibration | None = None  # of the mix

    def apply(self, loss: Loss, forest: np.ndarray, votes: np.ndarray) -> np.ndarray:
        mixed = loss.mix(forest, votes, self.share)
        return self.calibration.apply(mixed) if self.calibration else mixed

    def apply_to_steps(self, loss: Loss, starts: tuple[np.ndarray, ...], steps: tuple[np.ndarray, ...]) -> np.ndarray:
        """`starts` and `steps` hold the forest's predictions, and then the boosters' votes."""
        mixed = loss.mix_steps(starts, steps, self.share)
        if not self.calibration:
            return mixed
        return self.calibration.apply_to_steps(loss.mix(starts[0][None], starts[1][None], self.share)[0], mixed)

    def __str__(self) -> str:
        if not self.rounds:
            return "Blend: the forest alone, since boosting needs more rows or fewer classes."
        boosters = f"{len(self.rounds)} booster(s) of {', '.join(f'{count:,}' for count in self.rounds)} rounds"
        dropped = "" if 0 < self.share < 1 else " The part without weight was dropped."
        return f"Blend: a weight of {1 - self.share:.2f} for the forest, and {self.share:.2f} for {boosters}.{dropped}"
