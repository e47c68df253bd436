"""The labelling app's routes. A candidate is asked for by its row, never by a path."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from psrvet.drawing.facts import printable
from psrvet.errors import PsrvetError
from psrvet.labels.events import MAX_NOTE_CHARACTERS, NAMES, Label
from psrvet.labels.exporting import candyjar_csv, labels_csv
from psrvet.labels.labelling import Labelling
from psrvet.review.adapt.button import Adapter
from psrvet.review.adapt.rankings import Rankings
from psrvet.review.guard import Guard
from psrvet.review.pages import PAGES, catalogue_used
from psrvet.review.presses import MOST_AT_ONCE, LabelPress, Presses, carry_out, census
from psrvet.review.queues import QUEUES, Filters
from psrvet.review.showing import Shape, card_of, opinions_of, original_of
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.followups import Check


def create_app(
    labelling: Labelling,
    rankings: Rankings,
    adapter: Adapter,
    *,
    name: str,
    token: str,
    candyjar: CandyJarTable | None = None,
    checks: Mapping[str, Sequence[Check]] | None = None,
) -> Guard:
    """The app for the folds called `name`, behind its guard."""
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    user, rows = labelling.store.user, len(labelling.table)

    def listed(row: int) -> int:
        if not 0 <= row < rows:
            raise HTTPException(404, "The table has no such row.")
        return row

    @app.exception_handler(PsrvetError)
    def explain(request: Request, error: PsrvetError) -> Response:
        return JSONResponse({"detail": printable(str(error))}, 409)

    @app.get("/")
    def page() -> Response:
        labels = [{"code": label, "name": name} for label, name in NAMES.items()]
        setup = {"rows": rows, "most_at_once": MOST_AT_ONCE, "queues": [*QUEUES], "labels": labels}
        words: dict[str, Any] = {"table": printable(name), "user": user}
        words |= {"names": NAMES, "queues": QUEUES}
        own = rankings[0]
        cells = [own.catalogue.identity] if own.catalogue else own.table.catalogue
        catalogue = catalogue_used(cells, has_names=bool(own.is_known.any()))
        words |= {"catalogue": catalogue, "has_previous": own.previous is not None}
        template = PAGES.get_template("templates/app.html")
        return HTMLResponse(template.render(setup=setup, note_length=MAX_NOTE_CHARACTERS, **words))

    @app.get("/api/queue")
    def queue(
        filters: Annotated[Filters, Depends()],
        ranking: int = 0,
        label: Label | None = None,
        box: Annotated[list[float] | None, Query(min_length=4, max_length=4)] = None,
        group_of: int | None = None,
        keep: int | None = None,
    ) -> Response:
        ranked = rankings[ranking]
        among = ranked.in_box(box) if box else np.ones(rows, bool)
        if group_of is not None:
            members = ranked.members(listed(group_of))
            return _numbers(members[among[members]], "<i4")
        if label is not None:
            among &= labelling.given(label)
        if filters.order == "disputed":
            among &= labelling.disputed()
        found, extent = ranked.queue(filters, among, keep)
        return _numbers(found, "<i4", {"Extent": extent})

    @app.get("/api/points")
    def points(ranking: int = 0) -> Response:
        return _numbers(rankings[ranking].points, "<f8")

    @app.get("/api/candidates/{row}")
    def candidate(row: int, ranking: int = 0, shape: Shape = "whole") -> Response:
        card = card_of(rankings[ranking], listed(row), shape, checks or {})
        if card["fingerprint"] not in ("", labelling.contents.fingerprint(row)):
            labelling.read([row])
        return JSONResponse(card)

    @app.get("/api/originals/{row}")
    def original(row: int) -> dict[str, str]:
        return original_of(labelling.table.location[listed(row)])

    @app.get("/api/opinions/{row}")
    def opinions(row: int, ranking: int = 0) -> dict[str, Any]:
        return opinions_of(labelling, listed(row), rankings[ranking].members(row))

    @app.post("/api/census")
    def count(press: LabelPress) -> dict[str, int]:
        return census(press, rankings)

    @app.get("/api/news")
    def news(since: int = 0) -> Response:
        labelling.catch_up()
        saved = [{"number": n, "name": rankings.names.table(n).name} for n in rankings.saved]
        rest = {"adapt": adapter.status._asdict(), "rankings": saved, "clock": time.time()}
        return JSONResponse({"changes": labelling.changes(since)._asdict(), **rest})

    @app.post("/api/presses")
    def presses(asked: Presses) -> Response:
        """In order, up to the first that is refused."""
        done, refusal, changes = [], None, None
        try:
            for press in asked.presses:
                done.append(carry_out(press, asked.tab, labelling, rankings)._asdict())
        except PsrvetError as error:
            refusal = printable(str(error))
        if done:
            changes = labelling.changes(asked.since)._asdict()
        return JSONResponse({"done": done, "refusal": refusal, "changes": changes})

    @app.get("/api/export/{layout}")
    def export(layout: Literal["csv", "candyjar"]) -> Response:
        if layout == "csv":
            return Response(labels_csv(labelling), media_type="text/csv")
        return Response(candyjar_csv(labelling, None, candyjar), media_type="text/csv")

    app.post("/api/adapt")(adapter.start)
    app.post("/api/adapt/cancel")(adapter.cancel)
    return Guard(app, token)


def _numbers(values: np.ndarray, dtype: str, headers: dict[str, str] | None = None) -> Response:
    """A JavaScript typed array: as JSON, a million rows would take seconds."""
    return Response(values.astype(dtype).tobytes(), 200, headers, "application/octet-stream")
