"""What the app sends to be drawn of one row."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from psrvet.drawing.facts import file_name
from psrvet.drawing.svg import data_address
from psrvet.files.originals import original_picture
from psrvet.labels.events import Label, Role
from psrvet.labels.labelling import MOST_LISTED
from psrvet.labels.verdicts import Verdicts
from psrvet.review.cards import plot_card
from psrvet.review.queues import Ranking
from psrvet.review.signal_cards import describe_signal, listed_epochs
from psrvet.tables.followups import Check

Shape = Literal["whole", "halves", "tile"]

_PICTURE_SIDE = 1400


def card_of(
    ranking: Ranking, row: int, shape: Shape, checks: Mapping[str, Sequence[Check]]
) -> dict[str, Any]:
    sifted, members, signal = ranking.sifted, ranking.members(row), ranking.sifted.signal_of[row]
    card = plot_card(ranking.table, row, members, tile=shape == "tile", halves=shape == "halves")
    # The page needs the members only to skip those that a label is on its way to.
    shown = asdict(card) | {"members": members[:MOST_LISTED].tolist()}
    if signal >= 0 and shape == "tile":
        shown["signal"] = {"checks": checks.get(sifted.found.signal_names[signal], ())}
    elif signal >= 0:
        epochs = listed_epochs(sifted.epochs(signal), ranking.table.snr)
        folds = ranking.table.take(np.array([epoch.row for epoch in epochs], int))
        own = sifted.signal_rows(slice(signal, signal + 1))
        context = describe_signal(own, 0, sifted.beams(signal), epochs, folds, checks)
        shown["signal"] = vars(context) | {"epochs": [line._asdict() for line in context.epochs]}
    return shown


def opinions_of(verdicts: Verdicts, row: int, members: np.ndarray) -> dict[str, Any]:
    """What was said of a fold, and the exceptions and notes among the others of its signal."""

    def said(at: int) -> list[dict[str, Any]]:
        return [
            {name: getattr(each, name) for name in ("user", "label", "time", "note", "of_signal")}
            | {"row": at, "is_mine": each.user == verdicts.store.user}
            | {"is_own": each.role == Role.OWN and each.label not in (Label.NONE, each.of_signal)}
            for each in verdicts.opinions(at)
        ]

    rest = [at for at in verdicts.in_events(members)[:MOST_LISTED] if at != row]
    others = [each for at in rest for each in said(at) if each["is_own"] or each["note"]]
    return {"fold": said(row), "others": others}


def original_of(location: str) -> dict[str, str]:
    """The folding program's own picture; empty if there is none."""
    if (found := original_picture(location, longest_side=_PICTURE_SIDE)) is None:
        return {}
    return {
        "name": file_name(found.location),
        "address": data_address(found.media_type, found.data),
    }
