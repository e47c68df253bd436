"""Diagnostic plots as one more format of fold. Reading one needs the `plots` extra."""

from psrvet.candidate import Candidate
from psrvet.formats.checks import Buffer, Refusal
from psrvet.formats.plots.extra import NEEDS_EXTRA, can_read_plots
from psrvet.formats.sidecars import Sidecar


def parse(data: Buffer, sidecar: Sidecar | None) -> Candidate:
    if not can_read_plots():
        raise Refusal(NEEDS_EXTRA)
    from psrvet.formats.plots.reading import read_plot

    return read_plot(data, sidecar)
