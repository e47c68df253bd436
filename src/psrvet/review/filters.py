"""What the report and the app can be asked to leave out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psrvet.drawing.facts import period_text

_NAMES = {"score": "score", "snr": "S/N", "period": "period", "dm": "DM"}


@dataclass(frozen=True, kw_only=True)
class Filters:
    """The defaults hide nothing, and nor does a number that is not known."""

    min_score: float | None = None
    max_score: float | None = None
    min_snr: float | None = None
    max_snr: float | None = None
    min_period: float | None = None
    """Milliseconds."""
    max_period: float | None = None
    min_dm: float | None = None
    max_dm: float | None = None
    hide_known: bool = False
    hide_rfi: bool = False
    only_new: bool = False

    def passing(self, column: Callable[[str], np.ndarray]) -> np.ndarray:
        """`column` gives the table's numbers, and the masks `known`, `rfi` and `new`."""
        score = column("score")
        passes = np.ones(len(score), bool)
        for name in _NAMES:
            low, high = self._limits(name)
            if not (np.isnan(low) and np.isnan(high)):
                values = column(name)
                # A file that failed is beyond every limit.
                passes &= ~((values < low) | (values > high) | np.isnan(score))
        if self.hide_known:
            passes &= ~column("known")
        if self.hide_rfi:
            passes &= ~column("rfi")
        return passes & column("new") if self.only_new else passes

    def reversed_limits(self) -> list[str]:
        return [_NAMES[name] for name in _NAMES if np.greater(*self._limits(name))]

    def words(self) -> list[str]:
        ranges = [
            f"{_NAMES[name]} {side} {period_text(limit) if name == 'period' else f'{limit:g}'}"
            for name in _NAMES
            for side, limit in zip("≥≤", self._limits(name), strict=True)
            if not np.isnan(limit)
        ]
        hidden = ["no known sources"] * self.hide_known + ["no RFI"] * self.hide_rfi
        return ranges + hidden + ["a new signal"] * self.only_new

    def _limits(self, name: str) -> np.ndarray:
        """In the table's unit; NaN where there is none."""
        limits = np.array([getattr(self, f"min_{name}"), getattr(self, f"max_{name}")], float)
        return limits / 1e3 if name == "period" else limits
