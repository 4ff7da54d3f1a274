"""A fit's own estimate of its quality."""

import math
from typing import Any

NOT_MEASURED = "No rows were held out, so quality was not measured"
OUTDATED = "The model has been updated since its quality was measured, so there is no estimate"

_SHOWN = {"log_loss": "log loss", "auc": "AUC", "r2": "R²", "rmse": "RMSE", "micro_f1": "micro-F1"}


class Validation(dict[str, Any]):
    """The held-out metrics by name, as `evaluate` gives them, and `n_rows`. If it is empty, `note` says why."""

    def __init__(self, figures: Any = (), note: str = NOT_MEASURED, effective_rows: float = 0) -> None:
        super().__init__(figures)
        self.note, self.effective_rows = note, effective_rows

    def __missing__(self, key: str) -> Any:
        raise KeyError(f"There is no {key!r} among {', '.join(self)}." if self else f"{self.note}.")

    def __repr__(self) -> str:
        if not self:
            return f"{self.note}."
        shown = [f"{title}: {self[key]:#.4g}" for key, title in _SHOWN.items() if self.get(key) is not None]
        if "accuracy" in self:
            low, high = _wilson_interval(self["accuracy"], self.effective_rows)
            shown.insert(0, f"accuracy: {self['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})")
        return f"Held-out {', '.join(shown)} on {self['n_rows']:,} rows, {self.note}."


def _wilson_interval(rate: float, n: float, z: float = 1.96) -> tuple[float, float]:
    centre, reach = rate + z * z / (2 * n), z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    return max(centre - reach, 0) / (1 + z * z / n), (centre + reach) / (1 + z * z / n)
