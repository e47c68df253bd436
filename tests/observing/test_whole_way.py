"""From a time series to a confirmed pulsar, with riptide as the search and the folding program."""

import re
from pathlib import Path

import numpy as np
import pytest

import psrvet

riptide = pytest.importorskip("riptide")

PERIOD, DM, WIDTH = 0.71234, 100, 0.01
SAMPLE, SAMPLES = 1e-3, 120_000
SMEAR_PER_DM = 1.26e-3 / 2.355
"""Seconds of the pulse's standard deviation, from 1200 to 1600 MHz."""
SEARCH = {
    "processes": 1,
    "data": {"format": "presto", "fmin": None, "fmax": None, "nchans": None},
    "dmselect": {"min": 0.0, "max": 200.0, "dmsinb_max": None},
    "dereddening": {"rmed_width": 5.0, "rmed_minpts": 101},
    "ranges": [
        {
            "name": "all",
            "ffa_search": {"period_min": 0.3, "period_max": 2.0, "bins_min": 60, "bins_max": 66},
            "find_peaks": {"smin": 6.0},
            "candidates": {"bins": 64, "subints": 16},
        }
    ],
    "clustering": {"radius": 0.2},
    "harmonic_flagging": {
        "denom_max": 100, "phase_distance_max": 1.0, "dm_distance_max": 3.0,
        "snr_distance_max": 3.0,
    },
    "candidate_filters": {"snr_min": 7.0, "remove_harmonics": True, "max_number": 1},
    "plot_candidates": False,
}  # fmt: skip


def observe(name, mjd, snr, dm=DM):
    """Write PRESTO's barycentred time series of the pulsar, dedispersed at `dm`."""
    lag = (np.arange(SAMPLES) * SAMPLE + PERIOD / 4) % PERIOD - PERIOD / 2
    width = np.hypot(WIDTH, (dm - DM) * SMEAR_PER_DM)
    pulses = np.exp(-0.5 * (lag / width) ** 2) * WIDTH / width
    pulses *= snr / np.linalg.norm(np.exp(-0.5 * (lag / WIDTH) ** 2))
    noise = np.random.default_rng([int(mjd), dm]).normal(size=SAMPLES)
    (pulses + noise).astype(np.float32).tofile(f"{name}.dat")
    # riptide knows the lines by their places.
    values = [name, "Parkes", "none", "field", "18:00:00.0", "-20:00:00.0", "none", mjd, 1, SAMPLES,
              SAMPLE, 0, "Radio", 840, dm, 1200.5, 400, 400, 1, "none"]  # fmt: skip
    Path(f"{name}.inf").write_text("".join(f"{'':40}= {value}\n" for value in values))
    return f"{name}.inf"


def fold(series_file, period, name):
    series = riptide.TimeSeries.from_presto_inf(series_file).normalise()
    found = {"period": period, "dm": series.metadata["dm"]}
    subints = series.fold(period, 64, subints=16)
    riptide.save_json(name, riptide.Candidate(found, series.metadata, None, subints))
    return name


def test_a_pulsar_in_a_time_series_is_picked_scored_and_confirmed(tmp_path, monkeypatch):
    from riptide.pipeline import Pipeline

    monkeypatch.chdir(tmp_path)
    Path("search").mkdir()
    series = {dm: observe(f"first_DM{dm}", 60000.25, 25, dm) for dm in range(0, 201, 50)}
    Pipeline(SEARCH).process(list(series.values()), "search")

    notes = []
    picked = psrvet.pick("search", "picked", total=1, band=(1200, 1600), note=notes.append)
    assert (picked.period[0], picked.dm[0]) == (pytest.approx(PERIOD, rel=1e-4), DM)
    assert (picked.ra[0], picked.mjd[0]) == pytest.approx((270, 60000.25), rel=1e-12)
    assert picked.frame[0] == "barycentric"

    psrvet.rank(fold(series[DM], picked.period[0], "first.json"), "ranked.csv", jobs=1)
    (entry,) = psrvet.followup("ranked.csv", "followup", note=notes.append)
    ephemeris = Path("followup", entry.par_files[0]).read_text()
    period = 1 / float(re.search(r"(?m)^F0\s+(\S+)", ephemeris)[1])
    again = fold(observe("again", 60030.5, 10), period, "again.json")
    nothing = fold(observe("nothing", 60031.5, 0), period, "nothing.json")
    results = psrvet.confirm("followup", [again, nothing], "confirmed.csv")
    verdicts = dict(zip(results.path, results.verdict, strict=True))
    assert verdicts == {again: "confirmed", nothing: "not detected"}
    assert set(results.name) == {entry.name}
