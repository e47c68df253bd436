"""One line of text from its pixels, with the probability that it says so.

The network is small because it knows only the lettering of plots. `tools/train_recogniser.py` makes
it, from text that is shrunk and compressed past legibility, so that it learns when to doubt.
"""

import string
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np

from psrvet.onnx_session import onnx_session

ALPHABET = "\0 " + string.digits + string.ascii_letters + ".:-+()=/_,;'<"
"""First come the blank, which parts one character from the next, and the space."""
MARGIN = 0.65
"""Above and below a line, in digits' heights."""
ROWS, COLUMNS_A_DIGIT = 24, 12
"""Of the network's input. It makes one guess for every three columns."""

_POINT, _COLON = map(ALPHABET.index, ".:")
_MAX_COLUMNS = 2400


class Writing(NamedTuple):
    """A line of text as dark on light, with its margins."""

    pixels: np.ndarray
    pitch: float
    """Of a digit, in pixels."""


class Reading(NamedTuple):
    text: str
    odds: np.ndarray
    """Guess x letter of the alphabet."""
    starts: np.ndarray
    stops: np.ndarray
    """The guesses that each character spans. The first and the last take in the margins."""

    def probability(self, start: int, stop: int) -> float:
        """That this part of the text is right, summed over all the ways to place its characters.

        It is the forward pass of Graves et al. (2006), so a character left out counts as well.
        Spaces do not count.
        """
        letters = [ALPHABET.index(letter) for letter in self.text[start:stop] if letter != " "]
        states = np.zeros(2 * len(letters) + 1, int)
        states[1::2] = letters
        guesses = self.odds[self.starts[start] : self.stops[stop - 1]]
        moves = np.eye(len(states)) + np.eye(len(states), k=1)
        moves += np.diag(states[2:] != states[:-2], k=2)
        paths = np.eye(1, len(states))[0]
        for odds in guesses[:, states] + guesses[:, 1:2] * (states == 0):
            paths = paths @ moves * odds
        return float(paths[-2:].sum())


def network_input(writing: Writing) -> np.ndarray:
    """At a standard size, with paper 0 and the darkest ink 1."""
    pixels, pitch = writing
    columns = min(round(pixels.shape[1] * COLUMNS_A_DIGIT / pitch) + 1, _MAX_COLUMNS)
    ink = (pixels.max() - pixels) / np.float32(max(np.ptp(pixels), 1))
    blend = cv2.INTER_AREA if len(pixels) > ROWS else cv2.INTER_LINEAR
    line = cv2.resize(ink, (columns, ROWS), interpolation=blend)
    return cv2.copyMakeBorder(line, 0, 0, 6, 6, cv2.BORDER_CONSTANT)


def recognise(writing: Writing) -> Reading:
    return _recognise(network_input(writing).tobytes())


@lru_cache(maxsize=256)  # The plots of one beam print the same epoch, position and axes.
def _recognise(line: bytes) -> Reading:
    pixels = np.frombuffer(line, np.float32).reshape(1, 1, ROWS, -1)
    odds = _session().run(None, {"line": pixels})[0][0]
    # Only a gap may be left of either, so a colon is read as a point.
    odds[:, _POINT] += odds[:, _COLON]
    odds[:, _COLON] = 0
    best = odds.argmax(axis=1)
    # A character may be guessed several times in a row.
    changes = np.flatnonzero(np.diff(best, prepend=-1, append=-1))
    written = best[changes[:-1]] > 0
    starts, stops = changes[:-1][written], changes[1:][written]
    text = "".join(ALPHABET[letter] for letter in best[starts])
    starts[:1], stops[-1:] = 0, len(best)
    return Reading(text, odds, starts, stops)


@cache
def _session() -> Any:
    return onnx_session(files(__package__).joinpath("recogniser.onnx").read_bytes())
