"""The labelling app's routes. A candidate is asked for by its row, never by a path."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from psrvet.drawing.facts import printable
from psrvet.errors import PsrvetError
from psrvet.labels.events import MAX_NOTE_CHARACTERS, NAMES, Label
from psrvet.labels.exporting import candyjar_csv, labels_csv
from psrvet.labels.labelling import MOST_LISTED, Asker, Done
from psrvet.review.adapt_button import Adapter
from psrvet.review.cards import Shape, card_of, original_of, signal_cards
from psrvet.review.filters import Filters
from psrvet.review.pages import PAGES, catalogue_used
from psrvet.review.queues import QUEUES, Order
from psrvet.review.rankings import AS_SCORED
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.followups import rows_of

MOST_AT_ONCE = 100_000

_Name = Annotated[str, Field(min_length=1, max_length=100)]


class Press(BaseModel):
    kind: Literal["label", "undo", "redo"]
    key: _Name
    deadline: float | None = None
    rows: Annotated[list[int], Field(max_length=MOST_AT_ONCE)] = []
    label: Label | None = None
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)] | None = None
    shown: dict[int, str] | None = None
    """The fingerprint of each row whose card was on the screen."""
    group: bool = False
    """Whether it is for the signals that the rows show."""
    ranking: int = AS_SCORED


class Presses(BaseModel):
    tab: _Name
    since: int = 0
    """The version of the labels that the page has."""
    presses: list[Press]


def create_app(
    adapter: Adapter, name: str, checks: Mapping[str, Sequence[str]], jar: CandyJarTable | None
) -> FastAPI:
    """The app for the folds called `name`. `checks` are the confirmations, by signal."""
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    rankings, labelling = adapter.rankings, adapter.rankings.labelling
    user, size = labelling.store.user, len(labelling.table)

    def listed(*rows: int) -> None:
        if not rows or min(rows) < 0 or max(rows) >= size:
            raise HTTPException(404, "The table has no such row.")

    def html(template: str, **values: Any) -> str:
        shared = {"user": user, "checks": checks, "has_history": rankings.previous is not None}
        return PAGES.get_template(f"templates/{template}.html").render(shared | values)

    def carry_out(press: Press, tab: str) -> Done:
        asker = Asker(tab, press.key, press.deadline)
        if press.kind != "label":
            return labelling.undo(asker) if press.kind == "undo" else labelling.redo(asker)
        members = rankings[press.ranking].members if press.group else None
        return labelling.label(
            press.rows, press.label, asker, note=press.note, members=members, shown=press.shown
        )

    @app.exception_handler(PsrvetError)
    def explain(request: Request, error: PsrvetError) -> Response:
        return JSONResponse({"detail": printable(str(error))}, 409)

    @app.get("/", response_class=HTMLResponse)
    def page() -> str:
        labels = [{"code": label, "name": name} for label, name in NAMES.items()]
        setup = {"ROWS": size, "MOST_AT_ONCE": MOST_AT_ONCE, "QUEUES": [*QUEUES], "LABELS": labels}
        setup["isSifted"] = AS_SCORED in rankings.ready
        cells = [rankings.catalogue.identity] if rankings.catalogue else labelling.table.catalogue
        catalogue = catalogue_used(cells, has_names=any(labelling.table.known))
        words = {"table": name, "queues": QUEUES, "note_length": MAX_NOTE_CHARACTERS}
        return html("app", setup=setup, catalogue=catalogue, **words)

    @app.get("/api/queue")
    def queue(
        filters: Annotated[Filters, Depends()],
        order: Order = "signals",
        leaders: bool = False,
        text: str = "",
        ranking: int = AS_SCORED,
        label: Label | None = None,
        box: Annotated[list[float] | None, Query(min_length=4, max_length=4)] = None,
        group_of: int | None = None,
        keep: int | None = None,
    ) -> Response:
        ranked = rankings[ranking]
        among = ranked.in_box(box) if box else np.ones(size, bool)
        if group_of is not None:
            listed(group_of)
            members = ranked.members(group_of)
            return _numbers(members[among[members]], "<i4")
        if label is not None:
            among &= labelling.given(label)
        if order == "disputed":
            among &= labelling.disputed()
        found = ranked.queue(order, among & ranked.passing(filters, text))
        found, extent = ranked.leaders(found, keep) if leaders else (found, "")
        return _numbers(found, "<i4", {"Extent": extent})

    @app.get("/api/points")
    def points(ranking: int = AS_SCORED) -> Response:
        return _numbers(rankings[ranking].points, "<f8")

    @app.get("/api/candidates/{row}")
    def candidate(row: int, ranking: int = AS_SCORED, shape: Shape = "whole") -> Response:
        listed(row)
        ranked, signal, name = rankings[ranking], None, ""
        members, number = ranked.members(row), ranked.signal_of[row]
        card = card_of(next(rows_of(ranked.table.take(slice(row, row + 1)))), shape)
        if card.fingerprint not in ("", labelling.contents.fingerprint(row)):
            labelling.read([row])
        if ranked.sifted and number >= 0:
            name = ranked.sifted.signal_names[number]
            signal = None if shape == "tile" else next(signal_cards(ranked.sifted, [number]))
        place = {"name": name, "folds": len(members), "is_lead": members[0] == row}
        shown = html("tile" if shape == "tile" else "card", card=card, signal=signal, **place)
        # The page needs the members only to skip those that a label is on its way to.
        members = members[:MOST_LISTED].tolist()
        return JSONResponse({"html": shown, "fingerprint": card.fingerprint, "members": members})

    @app.get("/api/originals/{row}")
    def original(row: int) -> dict[str, str]:
        listed(row)
        return original_of(labelling.table.location[row])

    @app.get("/api/opinions/{row}")
    def opinions(row: int, ranking: int = AS_SCORED) -> dict[str, str]:
        """What was said of a fold, and of the others of its signal."""
        listed(row)
        members = labelling.in_events(rankings[ranking].members(row))[:MOST_LISTED]
        said = {at: labelling.opinions(at) for at in (row, *members)}
        mine = {at: each for at in said for each in said[at] if each.user == user}
        exceptions = [at for at in mine if mine[at].is_own and mine[at].of_signal != Label.NONE]
        others = [each for at in said if at != row for each in said[at]]
        shown = html("opinions", said=said[row], others=others, exceptions=exceptions)
        return {"html": shown, "note": mine[row].note if row in mine else ""}

    @app.post("/api/census")
    def census(press: Press) -> dict[str, int]:
        listed(*press.rows)
        return rankings[press.ranking].census(press.rows, whole_signals=press.group)

    @app.get("/api/news")
    def news(since: int = 0) -> Response:
        labelling.catch_up()
        adapt = adapter.status._asdict() | {"run": adapter.runs}
        saved = [{"number": n, "name": rankings.names.table(n).name} for n in rankings.saved]
        rest = {"adapt": adapt, "rankings": saved, "isSifted": AS_SCORED in rankings.ready}
        return JSONResponse({"changes": labelling.changes(since), "clock": time.time(), **rest})

    @app.post("/api/presses")
    def presses(asked: Presses) -> Response:
        """In order, up to the first that is refused."""
        for press in asked.presses:
            if press.kind == "label":
                listed(*press.rows)
        done, refusal = [], None
        try:
            for press in asked.presses:
                done.append(carry_out(press, asked.tab)._asdict())
        except PsrvetError as error:
            refusal = printable(str(error))
        changes = labelling.changes(asked.since)
        return JSONResponse({"done": done, "refusal": refusal, "changes": changes})

    @app.get("/api/export/{layout}")
    def export(layout: Literal["csv", "candyjar"]) -> Response:
        rankings.as_scored()
        if layout == "csv":
            return Response(labels_csv(labelling), media_type="text/csv")
        return Response(candyjar_csv(labelling, None, jar), media_type="text/csv")

    app.post("/api/adapt")(adapter.start)
    app.post("/api/adapt/cancel")(adapter.cancel)
    return app


def _numbers(values: np.ndarray, dtype: str, headers: dict[str, str] | None = None) -> Response:
    """A JavaScript typed array: as JSON, a million rows would take seconds."""
    return Response(values.astype(dtype).tobytes(), 200, headers, "application/octet-stream")
