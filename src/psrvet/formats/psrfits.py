"""Fold-mode PSRFITS, as dspsr, PSRCHIVE and PulsarX write it."""

import math

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, Candidate, FloatArray
from psrvet.formats import fits, predictors
from psrvet.formats.archive import archive_candidate
from psrvet.formats.checks import Buffer, NotACandidate, Refusal, check_shape, refuse_recipe
from psrvet.physics.sky import degrees_of

# Polarisation types whose first plane is already the total intensity.
_INTENSITY_FIRST = ("IQUV", "STOKE", "INTEN", "AA+BB")


def parse(data: Buffer, recipe: str | None) -> Candidate:
    primary, tables = _tables(data)
    refuse_recipe(recipe, "a PSRFITS archive")
    subint, history = tables["SUBINT"], tables.get("HISTORY")
    nbin, nchan, npol = _shape(subint)
    check_shape(subint.nrow, nchan, nbin)
    if npol not in (1, 2, 4):
        raise Refusal(f"damaged: it claims {npol:,} polarisations")

    stored, scale = subint.stored("DATA")
    if stored.shape[1] != npol * nchan * nbin:
        raise Refusal(f"damaged: DATA is not {npol} x {nchan:,} x {nbin:,} values a row")
    pol_type = subint.text("POL_TYPE").strip("*") or _latest_text(history, "POL_TYPE")
    planes = 1 if pol_type.upper().startswith(_INTENSITY_FIRST) else 2
    counts = stored.reshape(-1, npol, nchan, nbin)[:, :planes]
    # DAT_OFFS only sets each profile's baseline, which is removed anyway.
    scales = subint.numbers("DAT_SCL", npol * nchan).reshape(-1, npol, nchan)[:, :planes]
    gains = scales * (scale * subint.numbers("DAT_WTS", nchan))[:, None]

    start, times = _start_mjd(primary), _column(subint, "OFFS_SUB")
    dedispersed = _latest(history, "DEDISP") == 1
    ra, dec = _position(primary)
    return archive_candidate(
        counts,
        gains,
        freqs=subint.numbers("DAT_FREQ", nchan),
        periods=_periods(tables, start, times),
        durations=_column(subint, "TSUBINT"),
        times=times,
        keep_cube=recipe is None,
        dm=_dm(primary, tables, dedispersed),
        dedispersed=dedispersed,
        reference_mhz=subint.number("REFFREQ")
        or primary.number("OBSFREQ")
        or _latest(history, "CTR_FREQ"),
        ra=ra,
        dec=dec,
        mjd=start,
        source=primary.text("SRC_NAME"),
        telescope=primary.text("TELESCOP"),
        beam=primary.text("IBEAM").strip("*"),
    )


def _tables(data: Buffer) -> tuple[fits.Unit, dict[str, fits.Unit]]:
    """The primary header, and the tables that have rows, by name."""
    units = fits.units(data)
    primary, tables = next(units), {}
    for unit in units:
        name = unit.text("EXTNAME").upper()
        if name == "AXES":
            raise NotACandidate("a PulsarX plot, not a fold; use the .ar beside it")
        if name == "SUBINT" or unit.count("NAXIS2", 0):
            tables[name] = unit
    if "SUBINT" in tables:
        return primary, tables
    if primary.text("FITSTYPE") == "PSRFITS" or primary.text("STT_IMJD"):
        raise Refusal("truncated, or holds no fold (it has no SUBINT table)")
    raise NotACandidate("a FITS file, but not PSRFITS")


def _shape(subint: fits.Unit) -> tuple[int, int, int]:
    """Bins, channels and polarisations. Older versions leave them to the columns' lengths."""
    values, channels, scales = map(subint.repeat, ("DATA", "DAT_FREQ", "DAT_SCL"))
    nchan = subint.count("NCHAN", channels)
    npol = subint.count("NPOL", scales // channels)
    return subint.count("NBIN", values // max(nchan * npol, 1)), nchan, npol


def _dm(primary: fits.Unit, tables: dict[str, fits.Unit], dedispersed: bool) -> float | None:
    """In PSRCHIVE's order. CHAN_DM is that of coherent dedispersion, so it overrides no 0."""
    stated = tables["SUBINT"].number("DM")
    if stated:
        return stated
    recorded = _latest(tables.get("HISTORY"), "DM")
    dm = recorded or _latest(tables.get("PSREPHEM"), "DM")
    if not dm and dedispersed and "PSRPARAM" in tables:
        # A template's DM is often set to 0 once it has been dedispersed.
        dm = predictors.ephemeris_value(tables["PSRPARAM"], "DM")
    if dm or 0 in (stated, recorded):
        return dm or 0.0
    return primary.number("CHAN_DM") or None


def _position(primary: fits.Unit) -> tuple[float | None, float | None]:
    pairs = [("RA", "DEC")]
    if primary.text("COORD_MD").upper() in ("", "J2000", "EQUAT"):
        pairs.append(("STT_CRD1", "STT_CRD2"))
    found = [
        (degrees_of(primary.text(ra), hours=True), degrees_of(primary.text(dec)))
        for ra, dec in pairs
    ]
    return next((pair for pair in found if None not in pair and any(pair)), found[0])


def _start_mjd(primary: fits.Unit) -> float | None:
    day = primary.number("STT_IMJD")
    seconds = (primary.number("STT_SMJD") or 0) + (primary.number("STT_OFFS") or 0)
    return day + seconds / SECONDS_A_DAY if day else None


def _periods(tables: dict[str, fits.Unit], start: float | None, times: FloatArray) -> FloatArray:
    mjds = (start or 0) + times / SECONDS_A_DAY
    if start and "T2PREDICT" in tables:
        return predictors.chebyshev_periods(tables["T2PREDICT"], mjds)
    if start and "POLYCO" in tables:
        return predictors.polyco_periods(tables["POLYCO"], mjds)
    periods = _column(tables["SUBINT"], "PERIOD")
    if "PSRPARAM" in tables and not (periods > 0).any():
        return predictors.ephemeris_periods(tables["PSRPARAM"], mjds)
    return periods


def _column(table: fits.Unit, name: str) -> FloatArray:
    """An optional column of one number a row; zeros where it is absent."""
    return table.numbers(name)[:, 0] if table.has_column(name) else np.zeros(table.nrow)


def _latest(table: fits.Unit | None, name: str) -> float | None:
    if table is None or not table.has_column(name):
        return None
    value = float(table.numbers(name)[-1, 0])
    return value if math.isfinite(value) else None


def _latest_text(table: fits.Unit | None, name: str) -> str:
    return table.lines(name)[-1].strip() if table is not None and table.has_column(name) else ""
