"""Rows to follow up, readers of what is written for them, and pulse phases from other programs."""

import csv
import shlex

import numpy as np
from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers

from psrvet.observing import targets
from psrvet.observing.entries import Entry
from psrvet.observing.observations import Observation
from psrvet.observing.scripts import Scripts, file_stems
from psrvet.tables.ranked import Ranked

PARKES = EarthLocation(-4554231.5, 2816759.1, -3454036.3, unit="m")
BINARY = {
    "path": "beam/cand.ar", "period": 0.005, "pdot": 2e-10, "pddot": 3e-14, "frame": "topocentric",
    "mjd": 57000.25, "pepoch": 57000.25 + 900 / 86400, "tobs": 1800, "dm": 55, "ra": 255.0,
    "dec": -0.5, "telescope": "Parkes", "score": 0.99, "snr": 20, "duty": 0.05, "beam": "07",
}  # fmt: skip
SETTING = {
    "mjd": 57000.25, "pepoch": 57000.25 + 300 / 86400, "tobs": 600, "frame": "topocentric",
    "ra": 255, "dec": -40, "telescope": "Parkes", "low_mhz": 1200, "high_mhz": 1500, "duty": 0.05,
    "score": 0.99, "beam": "1", "pdot": 0,
}  # fmt: skip


def write_table(path, rows, columns=Ranked.columns):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for name, row in rows.items():
            writer.writerow(SETTING | row | {"path": name, "file_period": row["period"]})
    return path


def target_of(*rows, name="J1700-0030_5ms", telescope="", rival=None, **cells):
    folds = [Observation(**BINARY | row) for row in rows]
    row = {"name": name, "known": "", "period": folds[0].period / folds[0].ratio} | cells
    return targets.target_of(row, folds, telescope)._replace(rival=rival)


def followup_files(chosen, *patterns):
    entries = list(map(Entry, file_stems(target.cells["name"] for target in chosen), chosen))
    texts = Scripts(*patterns).files(each for entry in entries for each in entry.refolds)
    return entries, texts | {name: text for entry in entries for name, text in entry.pars.items()}


def written(*rows, **more):
    """The entry of one signal, and its files by their last suffixes."""
    (entry,), texts = followup_files([target_of(*rows, **more)])
    kinds = ("refold.par", "observe.par", "cands", "sh")
    return entry, {
        kind: text for name, text in texts.items() for kind in kinds if name.endswith(kind)
    }


def par_values(text):
    return dict(line.split() for line in text.splitlines() if not line.startswith("#"))


def commands(script, program):
    lines = [line.strip() for line in script.splitlines()]
    return [shlex.split(line) for line in lines if line.startswith(f"{program} ")]


def option(words, name):
    return float(words[words.index(name) + 1]) if name in words else 0.0


def turns_of_period(seconds, period, pdot, pddot=0.0):
    """The integral of one over the period, from 0 to each time."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    times = seconds[:, None] * (nodes + 1) / 2
    return (weights / (period + pdot * times + pddot * times**2 / 2)).sum(axis=1) * seconds / 2


def turns_of_par(text, mjd, seconds):
    """At Parkes, by astropy, at these seconds after a UTC date."""
    par = par_values(text)
    with iers.conf.set_temp("auto_download", False):
        times = Time(mjd, format="mjd", location=PARKES).tai + seconds * units.s
        sky = SkyCoord(par["RAJ"], par["DECJ"], unit=("hourangle", "deg"))
        arrival = times.tdb + times.light_travel_time(sky)
    since = (arrival - Time(par["PEPOCH"], format="mjd", scale="tdb")).sec
    f0, f1, f2 = (float(par.get(key, 0)) for key in ("F0", "F1", "F2"))
    return since * (f0 + since * (f1 / 2 + since * f2 / 6))
