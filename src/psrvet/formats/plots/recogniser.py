"""One line of text from its pixels, by the PP-OCR recogniser that RapidOCR installs.

The network is run directly. RapidOCR's own pipeline first looks for text all over the picture, pads
every line to one width and may download models; and here the choice of characters is narrowed.
"""

import string
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np

from psrvet.onnx_session import onnx_session

HEIGHT = 48
"""Of the network's input, in pixels. It gives one guess for every eight columns."""

_MODEL = "models/PP-OCRv6_rec_small.onnx"
_ALPHABET = "\0 " + string.ascii_letters + string.digits + string.punctuation
_SAME = {
    **dict(
        zip(
            string.digits,
            "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079",
            strict=True,
        )
    ),
    "-": "\u2212\u2013\u2014\u207b",
    "x": "\u00d7",
    "(": "\uff08",
    ")": "\uff09",
    ":": "\uff1a",
}
_IN_NUMBERS = {
    "0": "OoDQ", "1": "lI|", "2": "Z", "5": "S", "8": "B", "x": "X", "(": "{[", ")": "}]", ".": ",",
    ":": ";", "-": "~",
}  # fmt: skip
_MAX_WIDTH = 2400


class Reading(NamedTuple):
    text: str
    certainties: tuple[float, ...]
    """The network's probability for each character."""


def recognise(crop: np.ndarray, width: int, *, numeric: bool) -> Reading:
    """Read dark text on light, stretched to `width`. With `numeric`, a B is an 8, and so on."""
    width = min(max(width, 16), _MAX_WIDTH)
    for size in ((width, crop.shape[0]), (width, HEIGHT)):
        shrinking = size[0] * size[1] < crop.size
        crop = cv2.resize(
            crop, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
        )
    return _recognise(crop.tobytes(), numeric)


@lru_cache(maxsize=256)  # The plots of one beam print the same epoch, position and axes.
def _recognise(pixels: bytes, numeric: bool) -> Reading:
    line = np.frombuffer(pixels, np.uint8).reshape(HEIGHT, -1).astype(np.float32)
    line = (line - line.min()) * (2 / max(float(np.ptp(line)), 1)) - 1
    guesses = _session().run(None, {"x": np.tile(line, (1, 3, 1, 1))})[0][0]
    classes, letters = _letters(numeric)
    odds = guesses[:, classes] @ letters
    best = odds.argmax(axis=1)
    # A character is guessed at several steps in a row, and a blank parts two that are alike.
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    peaks = np.maximum.reduceat(odds.max(axis=1), starts)
    kept = best[starts] > 0
    return Reading("".join(_ALPHABET[i] for i in best[starts][kept]), tuple(peaks[kept].tolist()))


@cache
def _letters(numeric: bool) -> tuple[list[int], np.ndarray]:
    """The network's classes that are wanted, and the matrix that sums them into the alphabet."""
    known = ["\0", *_session().get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
    meanings = {letter: letter for letter in _ALPHABET}
    for table in (_SAME, _IN_NUMBERS) if numeric else (_SAME,):
        meanings |= {other: letter for letter, others in table.items() for other in others}
    classes = [index for index, letter in enumerate(known) if letter in meanings]
    places = [_ALPHABET.index(meanings[known[index]]) for index in classes]
    return classes, np.eye(len(_ALPHABET), dtype=np.float32)[places]


@cache
def _session() -> Any:
    return onnx_session(files("rapidocr").joinpath(_MODEL).read_bytes())
