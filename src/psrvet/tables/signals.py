"""The tables that `psrvet sift` writes: a row for each signal, and a row for each of its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.tables.columns import flag, integer, number, text
from psrvet.tables.ranked import Ranked
from psrvet.tables.writing import table_kind

_FIRST = (
    "signal", "path", "period", "dm", "snr", "score", "folds", "beams", "epochs", "known",
    "harmonic", "rfi", "why", "ra", "dec", "chance", "maybe", "nearest", "nearest_separation",
    "nearest_period", "nearest_dm", "dm_galaxy",
)  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Signals(Ranked, first=_FIRST, without=("error", "group")):
    """In the order to look at them. What is not declared here is as the lead fold has it."""

    signal: np.ndarray = integer("Its place in the order, from 1.")
    period: FloatArray = number(
        ".12g", "s", "The fundamental, in the lead fold's frame. Derivatives and errors scale too."
    )
    harmonic: Sequence[str] = text("`1` beside a `known` name, since `period` is the fundamental.")
    folds: np.ndarray = integer("How many folds it holds.")
    beams: np.ndarray = integer("At how many places on the sky it was detected.")
    epochs: np.ndarray = integer("In how many observations that share no data it was detected.")
    rfi: np.ndarray = flag("1 for RFI, which comes last and is never dropped.")
    why: Sequence[str] = text("The reason for its place, in words.")
    ra: FloatArray = number(".6f", "deg", "The best right ascension that its beams give (J2000).")
    dec: FloatArray = number(".6f", "deg", "The best declination that its beams give (J2000).")
    chance: FloatArray = number(".2g", "", "That its best link between epochs is an accident.")
    maybe: FloatArray = integer("A signal that it may repeat, though the link is not safe.")
    nearest: Sequence[str] = text("The known pulsar that it is most like, even if not named so.")
    nearest_separation: FloatArray = number(".4g", "deg", "How far away `nearest` is.")
    nearest_period: FloatArray = number(".4g", "s", "Its period less that of `nearest`.")
    nearest_dm: FloatArray = number(".4g", "pc/cm³", "Its DM less that of `nearest`.")
    dm_galaxy: FloatArray = number(".0f", "pc/cm³", "The whole Galaxy's DM in its direction.")
    name: Sequence[str] = text("A name that no other signal has, and that `--previous` keeps.")
    status: Sequence[str] = text("Against `--previous`: `new`, `gained an epoch` or `seen before`.")
    named_in: np.ndarray = integer("Which sift of a chain of `--previous` gave the name, from 1.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Members(Ranked, first=("signal", "ratio"), without=("error", "group", "known", "harmonic")):
    """The folds of each signal in turn, its lead first."""

    signal: np.ndarray = integer("The signal that holds the fold.")
    ratio: Sequence[str] = text("The fold's period over the signal's: `1`, `1/2`, `3/2`.")


SIGNAL_TABLE = table_kind(Signals, "a table of signals")
MEMBER_TABLE = table_kind(Members, "a table of signals' folds")
