"""What the report shows of each signal: cards and pictures, of rows that are still on disk."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.drawing.facts import file_name, printable
from psrvet.drawing.svg import data_address
from psrvet.files.originals import Original, original_picture
from psrvet.formats.plots.pictures import decode
from psrvet.review.cards import Card, plot_card, table_card
from psrvet.review.report_choice import Column
from psrvet.review.signal_cards import SignalCard, date_text, describe_signal, listed_epochs
from psrvet.sifting.driver import FoundOnDisk
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import Membership
from psrvet.tables.ranked import Ranked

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
    def __init__(self, found: FoundOnDisk, column: Column, originals: bool) -> None:
        self._found, self._column, self._originals = found, column, originals
        self._signals = Membership(found)

    def led_by(self, leads: np.ndarray) -> Iterator[Entry]:
        for start in range(0, len(leads), _SIGNALS_AT_ONCE):
            yield from self._some(leads[start : start + _SIGNALS_AT_ONCE])

    def failures(self) -> Iterator[str]:
        """Every file that has no score, and why."""
        for page in self._found.store.pages(np.flatnonzero(np.isnan(self._column("score")))):
            for path, cause in zip(self._shown_paths(page), page.error, strict=True):
                yield printable(f"{path}: {cause or 'has no score'}")

    def _some(self, leads: np.ndarray) -> Iterator[Entry]:
        signals, members, epochs = self._found.signal_of[leads].tolist(), {}, {}
        wanted = [leads]
        for signal in filter(lambda signal: signal >= 0, signals):
            members[signal] = self._signals.members(signal)[1 : MOST_MEMBERS + 1]
            epochs[signal] = listed_epochs(self._signals.epochs(signal), self._column("snr"))
            wanted += [members[signal], np.array([epoch.row for epoch in epochs[signal]])]
        rows = np.unique(np.concatenate(wanted))
        (page,) = self._found.store.pages(rows)
        page = replace(page, path=self._shown_paths(page))

        def folds(some: Sequence[int] | np.ndarray) -> Ranked:
            return page.take(rows.searchsorted(some))

        for row, signal in zip(leads.tolist(), signals, strict=True):
            lead, card, others, unlisted = folds([row]), None, [], 0
            if signal >= 0:
                whole, beams = self._found.signals(lead, signal), self._signals.beams(signal)
                brightest = folds([epoch.row for epoch in epochs[signal]])
                card = describe_signal(whole, 0, beams, epochs[signal], brightest)
                lead = replace(lead, known=whole.known, harmonic=whole.harmonic, rfi=whole.rfi)
                others = _members(folds(members[signal]), lead, whole.period[0])
                unlisted = int(whole.folds[0]) - 1 - len(others)
            yield Entry(
                plot_card(lead, 0, halves=True), card, others, unlisted, self._picture(lead)
            )

    def _picture(self, fold: Ranked) -> Picture | None:
        found = self._originals and original_picture(fold.location[0])
        if not found:
            return None
        return Picture(file_name(found.location), _small_address(found))

    def _shown_paths(self, page: Ranked) -> list[str]:
        """Jobs that ran in different folders may give different files one relative path."""
        starts = {base: Path(os.path.relpath(base, self._root)) for base in set(page.base)}
        return [str(starts[base] / path) for base, path in zip(page.base, page.path, strict=True)]

    @cached_property
    def _root(self) -> str:
        store = self._found.store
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


def _members(folds: Ranked, lead: Ranked, period: float) -> list[Member]:
    # Unlike commonpath, it takes absolute and relative paths together.
    shared = os.path.commonprefix([*folds.path, *lead.path]).rfind("/") + 1  # noqa: RUF071
    folds = replace(folds, path=[path[shared:] for path in folds.path])
    return [
        Member(table_card(folds, row), ratio, date_text(folds.mjd[row]))
        for row, ratio in enumerate(ratio_texts(folds.period / period))
    ]


def told_apart(paths: Sequence[str]) -> list[str]:
    """Each file's name, with as many of its folders as no other path shares."""
    parts = [path.replace("::", "::/").split("/") for path in paths]
    endings = Counter(
        tuple(names[at:]) for names in set(map(tuple, parts)) for at in range(len(names))
    )
    starts = (
        max((at for at in range(len(names)) if endings[tuple(names[at:])] == 1), default=0)
        for names in parts
    )
    return [
        "/".join(names[at:]).replace("::/", "::") for names, at in zip(parts, starts, strict=True)
    ]
