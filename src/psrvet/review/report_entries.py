"""What the report shows of each signal: cards and pictures, of rows that are still on disk."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from psrvet.drawing.facts import file_name, printable
from psrvet.drawing.svg import data_address
from psrvet.files.originals import Original, original_picture
from psrvet.formats.plots.pictures import decode
from psrvet.review.cards import Card, plot_card, table_card
from psrvet.review.signal_cards import SignalCard, date_text, describe_signal, listed_epochs
from psrvet.sifting.found import Found
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import BeamMap, Membership
from psrvet.tables.followups import Check
from psrvet.tables.on_disk import Store
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals

MOST_MEMBERS = 30
"""The brightest are listed."""

# Each fetch reads through the whole table, and these signals' rows fit in one page.
_SIGNALS_AT_ONCE = 500
# A report with fifty pictures should still go by email.
_PICTURE_SIDE, _PICTURE_BYTES = 1400, 200_000


class Member(NamedTuple):
    card: Card
    """Its path leaves out the folders that the signal's folds share."""
    ratio: str
    date: str


class Picture(NamedTuple):
    name: str
    address: str


class Entry(NamedTuple):
    card: Card
    signal: SignalCard | None
    """None for a lone fold."""
    others: list[Member]
    unlisted: int
    original: Picture | None


class Entries:
    """Without `found` the store holds signals, of which only the lead folds are known."""

    def __init__(
        self,
        store: Store,
        found: Found | None,
        checks: Mapping[str, list[Check]],
        originals: bool,
    ) -> None:
        self._store, self._checks, self._originals = store, checks, originals
        self._signals = found and Membership(found)

    def led_by(self, leads: np.ndarray) -> Iterator[Entry]:
        for start in range(0, len(leads), _SIGNALS_AT_ONCE):
            some = leads[start : start + _SIGNALS_AT_ONCE]
            yield from self._sifted(some, self._signals) if self._signals else self._listed(some)

    def failures(self) -> Iterator[str]:
        """Every file that has no score, and why."""
        for page in self._pages(np.flatnonzero(self._store.where("score IS NULL"))):
            for path, cause in zip(page.path, page.error, strict=True):
                yield printable(f"{path}: {cause or 'has no score'}")

    def _listed(self, rows: np.ndarray) -> Iterator[Entry]:
        (page,) = self._pages(rows)
        signals = cast(Signals, page)
        no_beams, no_folds = BeamMap(*np.empty((4, 0))), page.take(slice(0))
        for at in range(len(rows)):
            card = describe_signal(signals, at, no_beams, [], no_folds, self._checks)
            yield self._entry(signals.take(slice(at, at + 1)), card, [], 0)

    def _sifted(self, leads: np.ndarray, sifted: Membership) -> Iterator[Entry]:
        signals, members, epochs = sifted.signal_of[leads].tolist(), {}, {}
        wanted, snr = [leads], self._store.column("snr")
        for signal in filter(lambda signal: signal >= 0, signals):
            members[signal] = sifted.members(signal)[1 : MOST_MEMBERS + 1]
            epochs[signal] = listed_epochs(sifted.epochs(signal), snr)
            wanted += [members[signal], np.array([epoch.row for epoch in epochs[signal]], int)]
        rows = np.unique(np.concatenate(wanted))
        (page,) = self._pages(rows)

        def folds(some: Sequence[int] | np.ndarray) -> Ranked:
            return page.take(rows.searchsorted(some))

        for row, signal in zip(leads.tolist(), signals, strict=True):
            if signal < 0:
                yield self._entry(folds([row]), None, [], 0)
                continue
            whole, beams = sifted.found.signals(folds([row]), signal), sifted.beams(signal)
            brightest = folds([epoch.row for epoch in epochs[signal]])
            card = describe_signal(whole, 0, beams, epochs[signal], brightest, self._checks)
            others = _members(folds(members[signal]), whole)
            yield self._entry(whole, card, others, int(whole.folds[0]) - 1 - len(others))

    def _entry(
        self, lead: Ranked, signal: SignalCard | None, others: list[Member], unlisted: int
    ) -> Entry:
        found = original_picture(lead.location[0]) if self._originals else None
        picture = found and Picture(file_name(found.location), _small_address(found))
        return Entry(plot_card(lead, 0, halves=True), signal, others, unlisted, picture)

    def _pages(self, rows: np.ndarray) -> Iterator[Ranked]:
        """Jobs that ran in different folders may give different files one relative path."""
        for page in self._store.pages(rows):
            starts = {base: Path(os.path.relpath(base, self._root)) for base in set(page.base)}
            shown = [starts[base] / path for base, path in zip(page.base, page.path, strict=True)]
            yield replace(page, path=list(map(str, shown)))

    @cached_property
    def _root(self) -> str:
        store = self._store
        bases = list(store.distinct("base"))
        folders = [*filter(None, bases), *map(os.path.dirname, store.paths if "" in bases else ())]
        return os.path.commonpath(list(map(os.path.abspath, folders)))


def _small_address(picture: Original) -> str:
    if len(picture.data) <= _PICTURE_BYTES:
        return data_address(picture.media_type, picture.data)
    image = decode(picture.data).image
    image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    image.save(file := io.BytesIO(), "jpeg", quality=65, optimize=True)
    return data_address("image/jpeg", file.getvalue())


def _members(folds: Ranked, signal: Signals) -> list[Member]:
    # Unlike commonpath, it takes absolute and relative paths together.
    shared = os.path.commonprefix([*folds.path, *signal.path]).rfind("/") + 1  # noqa: RUF071
    folds = replace(folds, path=[path[shared:] for path in folds.path])
    return [
        Member(table_card(folds, row), ratio, date_text(folds.mjd[row]))
        for row, ratio in enumerate(ratio_texts(folds.period / signal.period[0]))
    ]
