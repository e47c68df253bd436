"""The fold table, which `psrvet score` writes: a row for each fold, best first."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.tables.columns import Columnar, file_name, flag, integer, number, text

SCORE_DECIMALS = 10
REFINED = "+refined"
"""How the `model` cell ends if the fold was refined before it was scored."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranked(Columnar):
    """The fold table's columns. An empty number is NaN; a file that failed has no score."""

    location: Sequence[str]
    """What `files.locations.load` takes. Read from a table, it holds in any working directory."""

    # The first 15, as far as `base`, keep their places for programs that count columns.
    path: list[str] = file_name("The fold's file, as it was given.")
    score: FloatArray = number(
        f".{SCORE_DECIMALS}f", "", "From 0 to 1; 0.5 and up passes. Empty if the file failed."
    )
    period: FloatArray = number(".12g", "s", "The refined period, at `pepoch` and in `frame`.")
    dm: FloatArray = number(".7g", "pc/cm³", "The refined DM. Empty if the file gives none.")
    snr: FloatArray = number(".2f", "", "psrvet's S/N, measured alike for every format.")
    ra: FloatArray = number(".6f", "deg", "The beam's right ascension (J2000).")
    dec: FloatArray = number(".6f", "deg", "The beam's declination (J2000).")
    mjd: FloatArray = number(".8f", "MJD", "The start of the observation.")
    error: Sequence[str] = text("Why the file has no score.")
    known: Sequence[str] = text("The catalogue's name for the source.")
    harmonic: Sequence[str] = text("The period over the known source's: `1`, `1/2`, `3/2`.")
    group: np.ndarray = integer("Shared by the folds of one signal; 1 is the best fold's.", blank=0)
    rfi: np.ndarray = flag("1 if the other folds or a birdie list show it to be RFI.")
    unusual: np.ndarray = flag(
        "1 for a significant fold that does not pass, or a dispersed one that is unlike the "
        "training data."
    )
    base: Sequence[str] = text("The folder from which a relative `path` starts.")
    pdot: FloatArray = number(".8g", "s/s", "The period's derivative, at `pepoch`.")
    pepoch: FloatArray = number(".9f", "MJD", "When `period` and `pdot` hold, in `frame`.")
    pddot: FloatArray = number(".6g", "s/s²", "The period's second derivative.")
    period_err: FloatArray = number(".3g", "s", "One standard error of `period`.")
    pdot_err: FloatArray = number(".3g", "s/s", "One standard error of `pdot`.")
    dm_err: FloatArray = number(".3g", "pc/cm³", "One standard error of `dm`.")
    duty: FloatArray = number(".3g", "turns", "The pulse's full width at half its height.")
    frame: Sequence[str] = text("`topocentric` or `barycentric`. Empty if the file does not say.")
    period_bary: FloatArray = number(".12g", "s", "The barycentric period, if the file has one.")
    file_period: FloatArray = number(".12g", "s", "The file's own period.", otherwise="period")
    file_dm: FloatArray = number(".7g", "pc/cm³", "The file's own DM.", otherwise="dm")
    file_snr: FloatArray = number(".2f", "", "The folding program's S/N, from the file or sidecar.")
    telescope: Sequence[str] = text("The telescope that the file names.")
    tobs: FloatArray = number(".7g", "s", "The length of the observation.")
    low_mhz: FloatArray = number(".7g", "MHz", "The centre of the lowest sub-band.")
    high_mhz: FloatArray = number(".7g", "MHz", "The centre of the highest sub-band.")
    beam: Sequence[str] = text("The beam's label, from the file's name or else its header.")
    fingerprint: Sequence[str] = text("Stands for the file's content, however named or packed.")
    plot: np.ndarray = flag("1 if the row was read from a diagnostic plot.")
    version: Sequence[str] = text("The version of psrvet that wrote the row.")
    model: Sequence[str] = text(f"The model and its fingerprint, with `{REFINED}` if refined.")
    catalogue: Sequence[str] = text("The catalogue that gave the names, and its fingerprint.")
    peaks: FloatArray = integer(
        "How many equal peaks the profile has. A fold at k times the true period has k."
    )

    def written(self, name: str) -> Any:
        if name == "base":
            here, paths = os.getcwd(), zip(self.path, self.base, strict=True)
            return ["" if path.startswith(os.sep) else base or here for path, base in paths]
        if name in self.columns and self.columns[name].type == "flag":
            return np.where(np.isnan(self.score), np.nan, getattr(self, name))
        return super().written(name)


NUMBER_FORMATS = {name: c.spec for name, c in Ranked.columns.items() if c.type == "number"}
