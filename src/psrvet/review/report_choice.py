"""Which signals and lone folds a report shows, chosen from whole columns of numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import period_text
from psrvet.errors import UsageError
from psrvet.labels.events import NAMES, Label
from psrvet.labels.reading import stored_labels
from psrvet.sifting.arrays import greatest
from psrvet.sifting.driver import FoundOnDisk

Range = tuple[float | None, float | None]
Column = Callable[[str], np.ndarray]

_OPEN: Range = (None, None)
_FORMS: dict[str, tuple[str, Callable[[float], str]]] = {
    "score": ("score", "{:g}".format),
    "snr": ("S/N", "{:g}".format),
    "period": ("period", period_text),
    "dm": ("DM", "{:g}".format),
}


@dataclass(frozen=True, kw_only=True)
class ReportFilters:
    """A signal has the best score and S/N of its folds, and its lead's period (s) and DM.

    A number that is not known hides nothing.
    """

    score: Range = _OPEN
    snr: Range = _OPEN
    period: Range = _OPEN
    dm: Range = _OPEN
    hide_known: bool = False
    hide_rfi: bool = False
    labels: Sequence[Label] = ()
    """Any of these, on any fold of the signal. NONE asks for signals that nobody has labelled."""
    databases: Sequence[Path] = ()

    def __post_init__(self) -> None:
        for column, (name, _) in _FORMS.items():
            low, high = getattr(self, column)
            if low is not None and high is not None and low > high:
                raise UsageError(f"the least {name} is above the most, so nothing would be shown")

    def words(self) -> list[str]:
        ranges = [
            f"{name} {side} {form(limit)}"
            for column, (name, form) in _FORMS.items()
            for side, limit in zip("≥≤", getattr(self, column), strict=True)
            if limit is not None
        ]
        hidden = ["no known sources"] * self.hide_known + ["no RFI"] * self.hide_rfi
        labels = " or ".join(NAMES[label] for label in self.labels)
        return ranges + hidden + [f"the label {labels}"] * bool(labels)


class Choice(NamedTuple):
    """Each entry is given by the row of its lead fold."""

    best: np.ndarray
    unusual: np.ndarray
    matching: int
    """How many signals pass the filters."""


def choose(found: FoundOnDisk, column: Column, filters: ReportFilters, top: int) -> Choice:
    """Signals in the order of `psrvet sift`, and lone folds if there is room; then up to a fifth
    as many unusual ones."""
    summary, signal_of, store = found.summary, found.signal_of, found.store
    in_signal, score = signal_of >= 0, column("score")

    def per_signal(of_folds: np.ndarray, of_signals: np.ndarray | None = None) -> np.ndarray:
        """A copy in which each lead speaks for its signal; by default with its greatest value."""
        values = of_folds.copy()
        if of_signals is None:
            of_signals = greatest(
                signal_of[in_signal], 1.0 * of_folds[in_signal], len(summary.lead), np.nan
            )
        values[summary.lead] = of_signals
        return values

    is_shown = per_signal(~in_signal & ~np.isnan(score), np.array(True))
    is_rfi = per_signal(store.column("rfi"), summary.rfi)
    for name in _FORMS:
        if (limits := getattr(filters, name)) != _OPEN:
            values = per_signal(column(name)) if name in ("score", "snr") else column(name)
            low, high = np.array(limits, float)
            is_shown &= ~((values < low) | (values > high))
    if filters.hide_rfi:
        is_shown &= ~is_rfi
    if filters.hide_known:
        is_named = np.zeros(len(store), bool)
        is_named[store.rows_with("known")] = True
        is_shown &= ~per_signal(is_named, summary.source >= 0)
    if filters.labels:
        is_wanted, is_labelled = _labelled(found, filters)
        is_shown &= per_signal(is_wanted) | (
            ~per_signal(is_labelled) & (Label.NONE in filters.labels)
        )

    leads = summary.lead[is_shown[summary.lead]]
    lone = np.flatnonzero(is_shown & ~in_signal)
    lone = lone[np.argsort(-score[lone], kind="stable")[:top]]
    # A fold without a period joins no signal, however well it scores.
    ahead = (score[lone] >= PASS_SCORE) & ~is_rfi[lone]
    best = np.concatenate([leads[~is_rfi[leads]], lone[ahead], leads[is_rfi[leads]], lone[~ahead]])

    is_unusual = store.column("unusual")
    is_unusual[summary.lead] |= summary.is_unusual & (summary.score < PASS_SCORE)
    is_shown[best[:top]] = False
    unusual = np.flatnonzero(is_shown & is_unusual & ~is_rfi)
    unusual = unusual[np.argsort(-column("snr")[unusual], kind="stable")]
    return Choice(best[:top], unusual[: -(-top // 5)], len(leads))


def _labelled(found: FoundOnDisk, filters: ReportFilters) -> np.ndarray:
    """For each fold, whether anybody gave it one of the labels asked for, and any label at all."""
    parts = []
    for page in found.store.pages(np.arange(len(found.store))):
        with stored_labels(page, filters.databases) as labels:
            is_labelled = ~labels.given(Label.NONE)
            is_wanted = np.any([labels.given(label) for label in filters.labels], axis=0)
            parts.append([is_wanted & is_labelled, is_labelled])
    return np.concatenate(parts, axis=1)


def known_pulsars(found: FoundOnDisk) -> int:
    """Among the signals. The catalogue also names RFI."""
    sources = np.unique(found.summary.source)
    return int((~found.names.is_rfi[sources[sources >= 0]]).sum()) if found.names else 0
