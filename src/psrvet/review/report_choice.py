"""Which signals and lone folds a report shows, chosen from whole columns of numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.labels.events import Label
from psrvet.labels.reading import stored_labels
from psrvet.sifting.naming import NEW
from psrvet.sifting.sifted import Sifted
from psrvet.tables.on_disk import Store


class Standing:
    """A value for each row of the tables, in which a lead speaks for its signal.

    A signal has the best score and S/N of its folds, its fundamental and its lead's DM.
    Without `found` the store holds signals, each of which leads itself.
    """

    def __init__(self, store: Store, found: Sifted | None) -> None:
        self._store = store
        self.leads = self.signal_of = np.arange(len(store))
        self._of_signals: dict[str, np.ndarray] = {}
        self._conditions = {
            "known": "known IS NOT NULL",
            "new": f"coalesce(status = '{NEW}', true)",
        }
        if found:
            self._conditions["new"] = f"score >= {PASS_SCORE}"  # A lone fold has no history.
            summary = found.summary
            self.leads, self.signal_of = found.measured.lead, found.signal_of
            self._of_signals = {
                "period": summary.period,
                "rfi": summary.rfi,
                "known": found.measured.source >= 0,
                "new": np.array(found.status, str) == NEW,
                "unusual": store.column("unusual")[found.measured.lead]
                | (found.measured.is_unusual & (found.measured.score < PASS_SCORE)),
            }

    def __getitem__(self, name: str) -> np.ndarray:
        condition = self._conditions.get(name)
        values = self._store.where(condition) if condition else self._store.column(name)
        if name in self._of_signals:
            values[self.leads] = self._of_signals[name]
        return self._best_at_leads(values) if name in ("score", "snr") else values

    def labelled(self, labels: Sequence[Label], databases: Sequence[Path]) -> np.ndarray:
        """Whether any fold of the signal has one of these labels, or, for NONE, none has any."""
        parts, stop = [], 0
        for page in self._store.pages(np.arange(len(self._store))):
            signal_of = self.signal_of[stop : (stop := stop + len(page))]
            with stored_labels(page, databases, signal_of=signal_of) as stored:
                has_any = ~stored.given(Label.NONE)
                parts.append([has_any & np.any([*map(stored.given, labels)], axis=0), has_any])
        has_one, has_any = map(self._best_at_leads, np.concatenate(parts, axis=1))
        return has_one | (~has_any & (Label.NONE in labels))

    def _best_at_leads(self, values: np.ndarray) -> np.ndarray:
        members = np.flatnonzero(self.signal_of >= 0)
        np.fmax.at(values, self.leads[self.signal_of[members]], values[members])
        return values


def choose(rows: Standing, is_wanted: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The lead folds of signals in their order, with lone folds if there is room; and then up to
    a fifth as many unusual ones."""
    score, is_rfi, is_lone = rows["score"], rows["rfi"], rows.signal_of < 0
    is_shown = is_lone & ~np.isnan(score)
    is_shown[rows.leads] = True
    is_shown &= is_wanted

    leads = rows.leads[is_shown[rows.leads]]
    lone = np.flatnonzero(is_shown & is_lone)
    lone = lone[np.argsort(-score[lone], kind="stable")[:top]]
    # A fold without a period joins no signal however well it scores, and goes ahead of the RFI.
    ahead = (score[lone] >= PASS_SCORE) & ~is_rfi[lone]
    best = np.append(np.insert(leads, (~is_rfi[leads]).sum(), lone[ahead]), lone[~ahead])[:top]

    is_shown[best] = False
    unusual = np.flatnonzero(is_shown & rows["unusual"] & ~is_rfi)
    unusual = unusual[np.argsort(-rows["snr"][unusual], kind="stable")]
    return best, unusual[: -(-top // 5)]
