"""Real folds held in memory, to train on or to inject into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import ReadError
from psrvet.files.locations import Archive
from psrvet.folds.harmonics import merge_rows
from psrvet.folds.kernels.spectra import unit_panel
from psrvet.progress import progress_bar
from psrvet.workers.mapping import map_candidates


def measure_each(
    measure: Callable[[Candidate], Any],
    sources: Sequence[str],
    failures: list[ReadError],
    jobs: int | None = None,
    recipe: str | None = "default",
) -> Iterator[tuple[str, Any]]:
    """Each fold's location and what `measure` makes of it, in order. `failures` takes the rest."""
    total = None if any(isinstance(source, Archive) for source in sources) else len(sources)
    with progress_bar("Reading", total) as advance:
        for batch in map_candidates(list, sources, each=measure, jobs=jobs, recipe=recipe):
            yield from zip(batch.locations, batch.result or [], strict=True)
            failures += batch.failures
            advance(len(batch.locations) + len(batch.failures))


def load_folds(
    locations: Sequence[str], jobs: int | None = None, *, refining: bool = False
) -> tuple[dict[str, Candidate], list[ReadError]]:
    """Each location's fold, with no more rows than a model can use, and what could not be read.

    Cubes are too large to keep, so with `refining` a fold that has one is refined first.
    """
    failures: list[ReadError] = []
    recipe = None if refining else "default"
    return dict(measure_each(_compacted, locations, failures, jobs, recipe)), failures


def load_all_folds(
    locations: Sequence[str], jobs: int | None = None, *, refining: bool = False
) -> list[Candidate]:
    """The folds in order. A file that cannot be read is an error."""
    folds, failures = load_folds(locations, jobs, refining=refining)
    if failures:
        raise failures[0]
    return [folds[location] for location in locations]


def sample_of(locations: Sequence[str], most: int, seed: int) -> list[str]:
    """At most this many, in their order."""
    chosen = np.random.default_rng(seed).permutation(len(locations))[:most]
    return [locations[index] for index in np.sort(chosen)]


def _compacted(fold: Candidate) -> Candidate:
    from psrvet.folds.refine import refine
    from psrvet.folds.tidy import tidied

    (fold,) = refine([fold]) if fold.cube else tidied([fold])
    return replace(
        fold,
        subints=merge_rows(unit_panel(fold.subints)),
        subbands=None if fold.subbands is None else merge_rows(unit_panel(fold.subbands)),
        freqs=None if fold.freqs is None else merge_rows(fold.freqs),
    )
