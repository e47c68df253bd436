from itertools import groupby, product

import numpy as np
import onnxruntime
import pytest

from psrvet.formats.plots import recogniser
from psrvet.formats.plots.printed import Printed
from psrvet.formats.plots.recogniser import ALPHABET, Reading, Writing


@pytest.mark.parametrize("text", ["1", "11", "10", "101"])
def test_a_texts_probability_is_that_of_all_the_guesses_that_spell_it(text):
    letters = [0, ALPHABET.index("0"), ALPHABET.index("1")]
    odds = np.zeros((5, len(ALPHABET)))
    odds[:, letters] = np.random.default_rng(0).dirichlet([1, 1, 1], 5)
    expected = sum(
        odds[range(5), path].prod()
        for path in product(letters, repeat=5)
        if "".join(ALPHABET[letter] for letter, _ in groupby(path) if letter) == text
    )
    reading = Reading(text, odds, starts=[0] * len(text), stops=[5] * len(text))
    assert reading.probability(0, len(text)) == pytest.approx(expected)


def test_two_doubtful_printings_that_agree_are_sure_and_two_sure_ones_that_differ_are_not():
    assert Printed(1, 10).value is None
    assert Printed(1, 10).and_again(Printed(1, 10)).value == 1
    assert Printed(1, 1000).and_again(Printed(7, 900)).value is None


def test_the_recogniser_turns_telemetry_off(monkeypatch):
    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("quiet"))
    recogniser._session.cache_clear()
    assert recogniser.recognise(Writing(np.full((20, 77), 255, np.uint8), 9)).text == ""
    assert calls == ["quiet"]
