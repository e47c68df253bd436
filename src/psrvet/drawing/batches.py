"""Plots of many candidate files: their names, and the work shared among processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from psrvet.drawing.facts import file_name, log_odds_text, period_text
from psrvet.drawing.image_files import image_type
from psrvet.drawing.layout import draw
from psrvet.drawing.plot import diagnostic_page, page_bytes, save_page, sheet_page
from psrvet.drawing.scored import judged
from psrvet.errors import ReadError, UsageError
from psrvet.files.locations import load, split
from psrvet.output import fitted_name, make_folder, write_bytes
from psrvet.progress import progress_bar
from psrvet.workers.mapping import available_cores, map_tasks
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
    locations: Sequence[str], images: Sequence[Path], jobs: int | None, refine: bool
) -> Iterator[Path | ReadError]:
    """An image for each file, or one contact sheet of them all. Yields each image and failure."""
    is_sheet = len(images) < len(locations)
    if is_sheet and len(locations) > MOST_ON_A_SHEET:
        raise UsageError(
            f"{images[0]}: a sheet holds {MOST_ON_A_SHEET} candidates, not {len(locations):,}; "
            "give -o a folder"
        )
    jobs = jobs or min(available_cores(), len(locations) // _PLOTS_WORTH_A_WORKER) or 1
    draw_one = partial(_drawn, None if is_sheet else image_type(images[0]), refine)
    died, tiles = partial(ReadError, cause=WORKER_DIED), []
    # Only this process writes, so a worker's death leaves no part of a file.
    results = map_tasks(draw_one, locations, jobs=jobs, if_fatal=died)
    with closing(results), progress_bar("Plotting", len(locations)) as advance:
        for index, drawn in enumerate(results):
            advance(1)
            if isinstance(drawn, ReadError):
                yield drawn
            elif is_sheet:
                tiles.append(drawn)
            else:
                make_folder(images[index].parent)
                write_bytes(images[index], drawn)
                yield images[index]
    if tiles:
        save_page(sheet_page(tiles), images[0])
        yield images[0]


def _drawn(kind: str | None, refine: bool, location: str) -> bytes | tuple | ReadError:
    """An image of this kind, or with None a thumbnail and its title."""
    try:
        fold, score = judged(load(location), refine)
        if kind:
            return page_bytes(diagnostic_page(fold, file_name(location), score), kind)
        dm = "" if fold.dm is None else f", DM {fold.dm:.1f}"
        numbers = f"{period_text(fold.period, digits=6)}{dm}, log-odds {log_odds_text(score)}"
        return draw(fold, tile=True), f"{file_name(location)}\n{numbers}"
    except Exception as error:  # Whatever one file does, the others are still drawn.
        return failure_of(location, error)
