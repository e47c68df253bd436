"""What context can say against a signal."""

from enum import IntEnum


class Rfi(IntEnum):
    """Why a signal is taken for RFI."""

    NO = 0
    FLAT = 1
    SCATTERED = 2
    ALL_OVER = 3
    LISTED = 4


class Doubt(IntEnum):
    """Why a signal comes after the convincing ones, though it is not called RFI."""

    NO = 0
    FAR_BEAM = 1
    OTHER_DM = 2
    ELSEWHERE = 3
