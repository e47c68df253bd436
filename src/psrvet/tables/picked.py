"""The tables that `psrvet pick` writes: the folds to make, and what the search saw of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.tables.columns import file_name, flag, integer, number, text
from psrvet.tables.ranked import Ranked

PICKED, SEARCHED = "picked.csv", "searched.csv"

_SEARCHED = (
    "path", "beam", "period", "pdot", "dm", "snr", "score", "unusual", "pddot", "pepoch", "frame",
    "dm_err", "duty", "ra", "dec", "mjd", "tobs", "low_mhz", "high_mhz", "telescope",
)  # fmt: skip
_PICKED = ("signal", *_SEARCHED[:6], "known", "why", "name", "rfi", *_SEARCHED[6:])


@dataclass(frozen=True, eq=False, kw_only=True)
class Searched(Ranked, first=_SEARCHED, without=[*Ranked.declared.keys() - _SEARCHED]):
    """A search's candidates: of each signal's trials in one beam, the best."""

    path: list[str] = file_name("The search's file that lists the candidate.")
    beam: Sequence[str] = text("The beam's name.")
    period: FloatArray = number(".12g", "s", "At mid-observation, in the frame of the file.")
    pdot: FloatArray = number(".8g", "s/s", "The period's derivative, at mid-observation.")
    dm: FloatArray = number(".7g", "pc/cm³", "The trial DM with the best S/N.")
    snr: FloatArray = number(".2f", "", "The search's S/N, as of one trial.")
    score: FloatArray = number(".4f", "", "From 0 to 1, by the S/N and its shape against DM.")
    unusual: np.ndarray = flag("1 if it is too bright for noise, and yet scores under 0.5.")
    duty: FloatArray = number(".3g", "turns", "The pulse's width, by the harmonics summed.")
    low_mhz: FloatArray = number(".7g", "MHz", "The bottom of the band.")
    high_mhz: FloatArray = number(".7g", "MHz", "The top of the band.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Picked(Searched, first=_PICKED, without=[*Ranked.declared.keys() - _PICKED]):
    """The folds to make, best first, each at its signal's fundamental."""

    signal: np.ndarray = integer("The signal's place in the order, from 1.")
    why: Sequence[str] = text("The reason for that place, in words.")
    name: Sequence[str] = text("The signal's name, with which the names of its folds start.")
    rfi: np.ndarray = flag("1 for RFI, which is folded only if the budget has room for it.")
    script: Sequence[str] = text("The script that makes the fold, within the folder.")
