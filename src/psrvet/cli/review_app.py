"""The part of `psrvet review` that serves the app."""

import secrets
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

from psrvet.cli.printing import say
from psrvet.drawing.facts import counted
from psrvet.errors import TrainingError, needs_extra
from psrvet.models import Model, load_model
from psrvet.progress import progress_bar
from psrvet.review.adapt_button import Adapter
from psrvet.review.adapt_job import LEARNING, Job
from psrvet.review.app import create_app
from psrvet.review.rankings import AS_SCORED, Rankings
from psrvet.review.server import HOST, guarded, listen, make_server
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.followups import confirmations_by_name, usual_confirmations
from psrvet.tables.labels import LabelledSet


def serve(
    rankings: Rankings,
    tables: list[str],
    port: int | None,
    jar: CandyJarTable | None,
    model: str | None,
    jobs: int | None,
    confirmations: list[str] | None,
) -> None:
    if model is not None:
        load_model(model)  # A wrong name is better met now than after an hour of labelling.
    store = rankings.labelling.store
    checks = confirmations_by_name(confirmations or usual_confirmations(tables))
    folders = [*(Path(table).resolve().parent for table in tables), store.path.parent, Path.cwd()]
    adapter = Adapter(rankings, Job(learn, rankings.names, model, folders, jobs))
    name = Path(tables[0]).name + f" and {len(tables) - 1:,} more" * (len(tables) > 1)
    # No browser is started: its command line would show the token to everyone on the node.
    token = secrets.token_urlsafe(24)
    site = guarded(create_app(adapter, name, checks, jar), token)
    with listen(port) as listener, closing(adapter):
        port, own = listener.getsockname()[1], rankings.ready.get(AS_SCORED)
        signals = counted(own.signal_of.max() + 1, "signal") + " in" if own else "sifting"
        folds = counted(len(rankings.labelling.table), "fold")
        say(f"{signals} {folds}; {store.user}'s labels are kept in {store.path}")
        for number in rankings.saved[-1:]:
            say(f"the page offers {rankings.names.table(number).name}, which Adapt made earlier")
        say(f"from another machine, first run: ssh -NL {port}:{HOST}:{port} {socket.gethostname()}")
        say("open this address, and stop with Ctrl-C:")
        print(f"http://{HOST}:{port}/?token={token}", flush=True)
        threading.Thread(target=rankings.as_scored, daemon=True).start()
        with suppress(KeyboardInterrupt):
            make_server(site).run([listener])


def learn(labelled: LabelledSet, model: Model, jobs: int | None) -> tuple[Model, list[str]]:
    """What `psrvet adapt` does."""
    from psrvet.cli.adapt import findings

    try:
        from psrvet.training.adapt import adapt
    except ModuleNotFoundError:
        raise TrainingError(needs_extra("train")) from None
    with progress_bar(LEARNING, 100) as advance:
        adapted = adapt(labelled, model, jobs=jobs, advance=advance)
    return adapted, list(findings(adapted.figures))
