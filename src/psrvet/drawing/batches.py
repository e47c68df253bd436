"""Plots of many candidate files: their names, and the work shared among processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from psrvet.candidate import Candidate
from psrvet.drawing.facts import file_name, log_odds_text, period_text
from psrvet.drawing.image_files import image_type
from psrvet.drawing.layout import Drawing, draw
from psrvet.drawing.plot import diagnostic_page, page_bytes, save_page, sheet_page
from psrvet.drawing.scored import judged
from psrvet.errors import ReadError, UsageError
from psrvet.files.locations import load, split
from psrvet.output import fitted_name, make_folder, write_bytes
from psrvet.workers.mapping import available_cores, map_candidates, map_tasks
from psrvet.workers.tasks import WORKER_DIED, failure_of

MOST_ON_A_SHEET = 600

_PLOTS_WORTH_A_WORKER = 8


def plot_paths(locations: Sequence[str], folder: Path, kind: str) -> list[Path]:
    """A file in `folder` for each location, under as many sub-folders as tell them apart.

    The suffix keeps them from replacing the plots that PRESTO and PulsarX leave beside a fold.
    """
    places = [_as_if_unpacked(location) for location in locations]
    shared = os.path.commonpath([place.parent for place in places])
    paths = []
    for place in places:
        *above, name = place.relative_to(shared).parts
        folders = [fitted_name(part, "") for part in above]
        paths.append(Path(folder, *folders, fitted_name(name, f".psrvet.{kind}")))
    return paths


def _as_if_unpacked(location: str) -> Path:
    file, member = split(location)
    place = os.path.normpath(Path(file).absolute())
    if member is None:
        return Path(place)
    # A member's name must not lead out of the folder, and the archive's own may be taken there.
    names = ["up" if name == ".." else name for name in member.split("/")]
    return Path(f"{place}.plots", *names)


def write_plots(
    locations: Sequence[str], paths: Sequence[Path], jobs: int | None, refine: bool
) -> Iterator[ReadError | None]:
    """Yield, as each plot is done, why its file could not be read, or None."""
    jobs = jobs or min(available_cores(), len(locations) // _PLOTS_WORTH_A_WORKER) or 1
    draw_one = partial(_plot_bytes, image_type(paths[0]), refine)
    died = partial(ReadError, cause=WORKER_DIED)
    # Only this process writes, so a worker's death leaves no part of a file.
    with closing(map_tasks(draw_one, locations, jobs=jobs, if_fatal=died)) as plots:
        for path, plot in zip(paths, plots, strict=True):
            if isinstance(plot, bytes):
                make_folder(path.parent)
                write_bytes(path, plot)
            yield None if isinstance(plot, bytes) else plot


def _plot_bytes(kind: str, refine: bool, location: str) -> bytes | ReadError:
    try:
        ((fold, score),) = judged([load(location)], refine)
        return page_bytes(diagnostic_page(fold, file_name(location), score), kind)
    except Exception as error:  # Whatever one file does, the others are still drawn.
        return failure_of(location, error)


def write_sheet(
    locations: Sequence[str], path: Path, jobs: int | None, refine: bool
) -> list[ReadError]:
    """One contact sheet of the files that can be read. Returns the others."""
    if len(locations) > MOST_ON_A_SHEET:
        raise UsageError(
            f"{path}: a sheet holds {MOST_ON_A_SHEET} candidates, not {len(locations):,}; "
            "give -o a folder"
        )
    tiles, titles, failures = [], [], []
    for batch in map_candidates(partial(_thumbnails, refine), locations, jobs=jobs):
        failures += batch.failures
        for location, (tile, numbers) in zip(batch.locations, batch.result or [], strict=True):
            tiles.append(tile)
            titles.append(f"{file_name(location)}\n{numbers}")
    if tiles:
        save_page(sheet_page(tiles, titles), path)
    return failures


def _thumbnails(refine: bool, folds: list[Candidate]) -> list[tuple[Drawing, str]]:
    return [(draw(fold, tile=True), _numbers(fold, score)) for fold, score in judged(folds, refine)]


def _numbers(candidate: Candidate, score: float) -> str:
    dm = "" if candidate.dm is None else f", DM {candidate.dm:.1f}"
    return f"{period_text(candidate.period, digits=6)}{dm}, log-odds {log_odds_text(score)}"
