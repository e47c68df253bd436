"""The plots of folds, whole diagnostic plots or panel images, labelled and not."""

import logging
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, filterfalse

from psrvet.candidate import Candidate
from psrvet.errors import ReadError, TrainingError
from psrvet.files.discovery import find
from psrvet.files.names import named_like_picture
from psrvet.files.namesakes import having_a_fold
from psrvet.formats.images import pulses_are_dark
from psrvet.formats.plots.whole import is_whole_plot
from psrvet.progress import progress_bar
from psrvet.tables.image_labels import LabelledImages, find_images, read_image_labels
from psrvet.tables.labels import UNLABELLED, read_labels
from psrvet.training.images.data import Drawn, PlotSet
from psrvet.training.splits import groups_of
from psrvet.workers.loading import measure_each

log = logging.getLogger(__name__)


def load_plots(
    labels: str | os.PathLike[str],
    sizes: Sequence[int],
    unlabelled: Sequence[str] = (),
    jobs: int | None = None,
    plain: bool = False,
) -> PlotSet:
    """A file that cannot be read is named, and left out."""
    images, folds = read_image_labels(labels), {}
    if not images:
        known = read_labels(labels)
        entries = zip(known.labels, groups_of(known, jobs=jobs), strict=True)
        folds = dict(zip(known.paths, entries, strict=True))
    listed = {file for found in images for file in found.source} | set(map(os.path.realpath, folds))
    labelled_folds = list(filterfalse(named_like_picture, folds))
    for path in unlabelled:
        sources = find_images(path)
        locations = [] if sources else list(find(path))
        if not sources and not locations:
            raise TrainingError(f"{path}: holds no fold, plot or panel image")
        # A labelled candidate must not come back by this door: it may be held out.
        images += [LabelledImages.of(s, None) for s in sources if s.name not in listed]
        drawn = having_a_fold(list(filter(named_like_picture, locations)), labelled_folds)
        for location in locations:
            if (real := os.path.realpath(location)) not in listed and location not in drawn:
                folds[real] = (UNLABELLED, "")

    failures: list[ReadError] = []
    draw = partial(Drawn.of, sizes, plain)
    of_folds = ((plots, *folds[at]) for at, plots in measure_each(draw, [*folds], failures, jobs))
    data = PlotSet.of(chain(of_folds, _drawn_panels(images, draw, failures)), sizes)
    for failure in failures:
        log.warning("left out %s", failure)
    if not len(data.labelled):
        raise TrainingError(f"{labels}: none of its labelled candidates could be read")
    return data


def _drawn_panels(
    images: list[LabelledImages], draw: partial[Drawn], failures: list[ReadError]
) -> Iterator[tuple[Drawn, int, str]]:
    with_pulsars = (found for found in images if 1 in found.labels)
    examples = (example for found in with_pulsars for example in _panels(found, False, []))
    if dark := pulses_are_dark(fold for fold, label, _ in examples if label == 1):
        log.info("the pulses in these images are dark on light; they are read inverted")
    with progress_bar("Reading", sum(len(found.labels) for found in images)) as advance:
        for found in sorted(images, key=lambda found: not found.source.subints):
            shown = (bool(found.source.subints), bool(found.source.subbands))
            for fold, label, group in _panels(found, dark, failures):
                yield draw(fold)._replace(shown=shown), label, group
                advance(1)


def _panels(
    images: LabelledImages, dark: bool, failures: list[ReadError]
) -> Iterator[tuple[Candidate, int, str]]:
    source, labels, groups = images
    try:
        for path in filter(is_whole_plot, filter(None, source)):
            raise ReadError(path, "a whole plot among images of single panels; keep them apart")
        yield from zip(source.candidates(dark_pulses=dark), labels, groups, strict=True)
    except ReadError as error:
        failures.append(error)
