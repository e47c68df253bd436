"""Fold-mode PSRFITS, as dspsr, PSRCHIVE and PulsarX write it."""

import math

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, Candidate, FloatArray
from psrvet.formats.archive import archive_candidate
from psrvet.formats.checks import MAX_AXIS, Buffer, NotACandidate, Refusal, check_shape
from psrvet.formats.fits import Cards, Table, units
from psrvet.formats.predictors import chebyshev_periods, ephemeris_value, polyco_periods
from psrvet.physics.sky import degrees_of

_SMALL_TABLES = ("HISTORY", "PSREPHEM", "PSRPARAM", "T2PREDICT", "POLYCO")
# Polarisation types whose first plane is already the total intensity.
_INTENSITY_FIRST = ("IQUV", "STOKE", "INTEN", "AA+BB")


def parse(data: Buffer, recipe: str | None) -> Candidate:
    primary, tables = _tables(data)
    subint, history = tables["SUBINT"], tables.get("HISTORY")
    counts, freqs, scales = map(subint.stored, ("DATA", "DAT_FREQ", "DAT_SCL"))
    # Older versions leave the shape to the columns' lengths.
    nchan = subint.cards.count("NCHAN", freqs.shape[1])
    npol = subint.cards.count("NPOL", scales.shape[1] // freqs.shape[1])
    nbin = subint.cards.count("NBIN", counts.shape[1] // max(nchan * npol, 1))
    check_shape(subint.nrow, nchan, nbin)
    if npol not in (1, 2, 4):
        raise Refusal(f"damaged: it claims {npol:,} polarisations")
    if counts.shape[1] != npol * nchan * nbin:
        raise Refusal(f"damaged: DATA is not {npol} x {nchan:,} x {nbin:,} values a row")

    pol_type = subint.cards["POL_TYPE"].strip("*")
    if not pol_type and history and "POL_TYPE" in history.columns:
        pol_type = history.lines("POL_TYPE")[-1].strip()
    planes = 1 if pol_type.upper().startswith(_INTENSITY_FIRST) else 2
    # DAT_OFFS only sets each profile's baseline, which is removed anyway.
    data_scale, _ = subint.columns["DATA"]
    weights = data_scale * subint.numbers("DAT_WTS").reshape(subint.nrow, 1, nchan)
    gains = subint.numbers("DAT_SCL").reshape(subint.nrow, npol, nchan) * weights

    start, times = _start_mjd(primary), _column(subint, "OFFS_SUB")
    dedispersed = _latest(history, "DEDISP") == 1
    ra, dec = _position(primary)
    return archive_candidate(
        counts.reshape(-1, npol, nchan, nbin)[:, :planes],
        gains[:, :planes],
        freqs=subint.numbers("DAT_FREQ").reshape(subint.nrow, nchan),
        periods=_periods(tables, start, times),
        durations=_column(subint, "TSUBINT"),
        times=times,
        keep_cube=recipe is None,
        dm=_dm(primary, tables, dedispersed),
        dedispersed=dedispersed,
        reference_mhz=subint.cards.number("REFFREQ")
        or primary.number("OBSFREQ")
        or _latest(history, "CTR_FREQ"),
        ra=ra,
        dec=dec,
        mjd=start,
        source=primary["SRC_NAME"],
        telescope=primary["TELESCOP"],
        beam=primary["IBEAM"].strip("*"),
    )


def _tables(data: Buffer) -> tuple[Cards, dict[str, Table]]:
    """The primary header, and the tables of use that have rows, by name."""
    (primary, _), *extensions = units(data)
    tables = {}
    for cards, start in extensions:
        name = cards["EXTNAME"].upper()
        if name == "AXES":
            raise NotACandidate("a PulsarX plot, not a fold; use the .ar beside it")
        if name == "SUBINT" or (name in _SMALL_TABLES and cards.number("NAXIS2")):
            tables[name] = Table(cards, data, start)
            if tables[name].nrow > MAX_AXIS:
                raise Refusal(f"its {name} table is past the limit of {MAX_AXIS:,} rows")
    if "SUBINT" in tables:
        return primary, tables
    if primary["FITSTYPE"] == "PSRFITS" or primary["STT_IMJD"]:
        raise Refusal("truncated, or holds no fold (it has no SUBINT table)")
    raise NotACandidate("a FITS file, but not PSRFITS")


def _dm(primary: Cards, tables: dict[str, Table], dedispersed: bool) -> float | None:
    """In PSRCHIVE's order. CHAN_DM is that of coherent dedispersion, so it overrides no 0."""
    stated = tables["SUBINT"].cards.number("DM")
    if stated:
        return stated
    recorded = _latest(tables.get("HISTORY"), "DM")
    dm = recorded or _latest(tables.get("PSREPHEM"), "DM")
    if not dm and dedispersed and "PSRPARAM" in tables:
        # A template's DM is often set to 0 once it has been dedispersed.
        dm = ephemeris_value(tables["PSRPARAM"], "DM")
    if dm or 0 in (stated, recorded):
        return dm or 0.0
    return primary.number("CHAN_DM") or None


def _position(primary: Cards) -> tuple[float | None, float | None]:
    stated = degrees_of(primary["RA"], hours=True), degrees_of(primary["DEC"])
    if None not in stated and any(stated):
        return stated
    at_start = degrees_of(primary["STT_CRD1"], hours=True), degrees_of(primary["STT_CRD2"])
    is_equatorial = primary["COORD_MD"].upper() in ("", "J2000", "EQUAT")
    return at_start if is_equatorial and None not in at_start else stated


def _start_mjd(primary: Cards) -> float | None:
    day, second, fraction = map(primary.number, ("STT_IMJD", "STT_SMJD", "STT_OFFS"))
    return day + (second + (fraction or 0)) / SECONDS_A_DAY if day and second is not None else None


def _periods(tables: dict[str, Table], start: float | None, times: FloatArray) -> FloatArray:
    if start and "T2PREDICT" in tables:
        return chebyshev_periods(tables["T2PREDICT"], start + times / SECONDS_A_DAY)
    if start and "POLYCO" in tables:
        return polyco_periods(tables["POLYCO"], start + times / SECONDS_A_DAY)
    periods = _column(tables["SUBINT"], "PERIOD")
    if "PSRPARAM" in tables and not (periods > 0).any():
        # The ephemeris's own period is barycentric and at another epoch, so a last resort.
        f0, p0 = (ephemeris_value(tables["PSRPARAM"], key) for key in ("F0", "P0"))
        return np.full(len(times), 1 / f0 if f0 else p0 or 0.0)
    return periods


def _column(table: Table, name: str) -> FloatArray:
    """An optional column of one number a row; zeros where it is absent."""
    return table.numbers(name)[:, 0] if name in table.columns else np.zeros(table.nrow)


def _latest(table: Table | None, name: str) -> float | None:
    if table is None or name not in table.columns:
        return None
    value = table.numbers(name).item(-1, 0)
    return value if math.isfinite(value) else None
