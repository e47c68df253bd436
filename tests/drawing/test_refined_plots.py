"""The refined fold, its track, its numbers and its axes."""

import math
import re
from itertools import pairwise

import fold_files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from refinement_kit import Truth, misfolded_archive, raw_cube
from scoring_kit import fold

import psrvet
from psrvet.drawing.axes import UPRIGHT_CHARACTERS, axis_of
from psrvet.drawing.facts import facts_of, log_odds_text, period_text, score_text
from psrvet.drawing.panels import lay_out
from psrvet.folds.evidence import dm_curve, measure
from psrvet.tables.ranked import NUMBER_FORMATS


def turns_apart(one, other):
    return np.abs((one - other + 0.5) % 1 - 0.5)


def centroids(rows):
    return 0.5 / rows.shape[1] - np.angle(np.fft.rfft(rows)[:, 1]) / (2 * np.pi)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("subints", {"slope": 0.7}),
        ("subints", {"slope": -1.4, "curve": 0.5}),
        ("subbands", {"sweep": 0.3}),
    ],
)
def test_pulse_is_drawn_straight_and_the_track_where_the_file_had_it(name, error):
    folded = misfolded_archive(Truth.off_by(**error), snr=150)
    panel = getattr(lay_out(psrvet.refine(folded), 128), name)
    assert turns_apart(centroids(np.split(panel.image, 2, axis=1)[0]), 0.5).max() < 0.04

    x, y = np.concatenate([(dash.x, dash.y) for dash in panel.lines], axis=1)
    assert x.min() >= 0.5, "the first turn is left bare"
    in_file = centroids(getattr(folded, name))
    centres = (np.arange(len(in_file)) + 0.5) / len(in_file)
    miss = in_file - 2 * x[np.abs(y - centres[:, None]).argmin(axis=1)]
    assert turns_apart(miss, miss[len(miss) // 2]).max() < 0.06


def test_straight_fold_has_no_track():
    panels = lay_out(psrvet.refine(misfolded_archive(Truth(), snr=40)), 128)
    assert panels.subints.lines == panels.subbands.lines == []


def test_dm_curve_peaks_at_the_snr_that_the_words_give():
    flux = np.where(np.arange(24) % 4, 0, 4)[:, None]
    sporadic = psrvet.refine(misfolded_archive(Truth(), flux=flux))
    assert dm_curve(sporadic)[1].max() == pytest.approx(measure([sporadic])["snr"][0], rel=0.03)


def test_plot_refines_unless_told_not_to(cli, tmp_path):
    file = tmp_path / "cand.ar"
    file.write_bytes(fold_files.timer(raw_cube(Truth.off_by(slope=1.2), 25)[:, None]))
    for refine, options in ((True, []), (False, ["--no-refine"])):
        cli("plot", file, "-o", tmp_path / "plot.svg", *options)
        in_python = [text.get_text() for text in psrvet.plot(file, refine=refine).axes[0].texts]
        odds = f"log-odds {log_odds_text(psrvet.score(file, refine=refine)[0])}"
        for text in ((tmp_path / "plot.svg").read_text(), " ".join(in_python)):
            assert ("strong" in text) == ("as in the file" in text) == refine
            assert odds in text


def test_log_odds_order_the_scores_that_read_alike_even_from_the_table():
    odds = np.arange(7, 14, 0.003)
    scores = [float(format(1 / (1 + math.exp(-x)), NUMBER_FORMATS["score"])) for x in odds]
    assert set(map(score_text, [*scores, 1])) == {"0.999"}
    assert [float(log_odds_text(score)) for score in scores] == pytest.approx(odds)
    assert [log_odds_text(s) for s in (0, 0.5, 1, math.nan)] == [
        "-23.026",
        "+0.000",
        "+23.026",
        "?",
    ]


def test_period_has_its_frame_and_its_error_and_both_periods_are_given():
    facts = dict(facts_of(fold(period=0.5, frame="topocentric", period_bary=0.50004)))
    assert (facts["Frame"], facts["Barycentric"]) == ("topocentric", "500.04 ms")
    assert dict(facts_of(fold()))["Frame"] == "not stated"
    assert period_text(0.52994123, error=1.27e-6) == "529.9412(13) ms"
    assert period_text(2.5, error=0.00999) == "2.500(10) s"


@given(low=st.floats(-1e9, 1e9), span=st.floats(0, 1e12), most=st.integers(4, 6))
def test_ticks_are_short_and_distinct_and_read_as_the_value_at_their_place(low, span, most):
    axis = axis_of("x", "", (low, low + span), most=most)
    texts = [text for _, text in axis.ticks]
    assert len(set(texts)) == len(texts) > 0
    assert max(map(len, texts)) <= UPRIGHT_CHARACTERS
    sign, offset, unit = re.fullmatch(r"x(?: (.) (\S+))?(?: \((.*)\))?", axis.label).groups()
    offset = float(offset or 0) * (-1 if sign == "+" else 1)
    if span > max(1e-9 * abs(low), 1e-290):
        for place, text in axis.ticks:
            value = offset + float(text) * float(unit or 1)
            assert (value - low) / span == pytest.approx(place, abs=1e-3)


def test_ticks_do_not_pile_up_in_a_gap_of_the_band():
    freqs = np.append(400 + np.arange(16), 1400 + np.arange(16))
    ticks = axis_of("Frequency", "MHz", freqs, (np.arange(32) + 0.5) / 32).ticks
    assert all(above - below > 0.05 for (below, _), (above, _) in pairwise(ticks))
