"""One description for each program's plot. To add one, describe it and list it here."""

from psrvet.formats.plots.layouts import pdmp, prepfold, pulsarx, riptide

LAYOUTS = (
    prepfold.WITH_SUBBANDS,
    prepfold.TIME_SERIES,
    pulsarx.PGPLOT,
    pulsarx.MATPLOTLIB,
    pdmp.PDMP,
    pdmp.PORTRAIT,
    riptide.RIPTIDE,
    riptide.RESTYLED,
)
