"""How many pulsars `sift` shows within 1.25 looks each, and how many at their true period.

Run: python benchmarks/sifting.py rows [FIRST_SEED COUNT]    tables from survey_rows.py
     python benchmarks/sifting.py folds FOLDER TABLE         psrvet simulate --survey, once scored
     python benchmarks/sifting.py real FOLDER TABLE          ../shared/data/candidates, once scored

A pulsar counts if any of its folds passes. A look is a row of the table, from the top.
"""

import csv
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from survey_rows import OtherLayouts, World

from psrvet.sifting.sifted import Sifted
from psrvet.tables.store import read_tables

LOOKS = 1.25
NEWER_COLUMNS = ("tobs", "low_mhz", "high_mhz", "duty", "period_err", "dm_err", "pdot", "pepoch")


def tally(folds, pulsar, true_period):
    """`pulsar` names each row's, or is -1. Pulsars; those seen, at their period, and lost."""
    found = Sifted(folds)
    wanted = np.unique(pulsar[(pulsar >= 0) & (folds.score >= 0.5)])
    leads = found.leads[~found.summary.rfi]
    top = leads[: int(LOOKS * len(wanted))]
    right = top[np.abs(found.summary.period[: len(top)] / true_period[top] - 1) < 3e-3]
    seen, at_period, listed = (np.isin(wanted, pulsar[rows]).sum() for rows in (top, right, leads))
    return np.array([len(wanted), seen, at_period, len(wanted) - listed])


def report(what, tallies):
    pulsars, seen, at_period, lost = np.sum(tallies, axis=0)
    worst = min(each[1] / each[0] for each in tallies)
    print(
        f"{what:44}{pulsars:5} pulsars: {seen / pulsars:.1%} seen (worst survey {worst:.1%}), "
        f"{at_period / pulsars:.1%} at their period, {lost} flagged or merged away",
        flush=True,
    )


def first_release(folds):
    return replace(folds, **dict.fromkeys(NEWER_COLUMNS))


def rows(first_seed=1000, count=12):
    for kind in (World, OtherLayouts):
        tallies = []
        for seed in range(int(first_seed), int(first_seed) + int(count)):
            world = kind(seed, noise=8)
            folds, pulsar = world.table()
            truth = pulsar, np.array(world.periods)[pulsar]
            tallies.append([tally(each, *truth) for each in (folds, first_release(folds))])
        as_made, fewer = zip(*tallies, strict=True)
        report(kind.__name__, as_made)
        report("  with the first release's 15 columns", fewer)


def labelled(folder, table):
    """The table's rows that have a label, and their labels."""
    with Path(folder, "labels.csv").open() as file:
        labels = {Path(folder, row["path"]).resolve(): row for row in csv.DictReader(file)}
    folds = read_tables(table)
    found = [labels.get(Path(location).resolve()) for location in folds.location]
    return folds.take(np.flatnonzero([*map(bool, found)])), [*filter(None, found)]


def numbered_pulsars(labels):
    number = np.unique([row["group"] for row in labels], return_inverse=True)[1]
    return np.where([row["label"] == "1" for row in labels], number, -1)


def simulated_folds(folder, table):
    folds, labels = labelled(folder, table)
    truth = numbered_pulsars(labels), np.array([float(row["true_period"] or 1) for row in labels])
    print(f"{len(folds):,} folds, of which {(folds.score >= 0.5).sum():,} pass")
    report("simulated folds", [tally(folds, *truth)])
    report("  with the first release's 15 columns", [tally(first_release(folds), *truth)])


def real_folds(folder, table):
    folds, labels = labelled(folder, table)
    pulsar, home = numbered_pulsars(labels), np.array([row["path"].split("/")[0] for row in labels])
    sets = {"GMRT": ["gmrt"], "Effelsberg": ["effelsberg"], "LOFAR": ["lotaas"],
            "Parkes": ["htru", "htru-beam", "medlat"], "MeerKAT": ["meerkat"]}  # fmt: skip
    for name, folders in sets.items():
        some = np.flatnonzero(np.isin(home, folders))
        report_real(name, folds.take(some), pulsar[some])
        if name == "GMRT":
            report_real("  placed by their names", placed_by_name(folds.take(some)), pulsar[some])
    report_real("all together", folds, pulsar)


def placed_by_name(folds):
    """GMRT's folds carry no position, but a name gives its pointing: HR_hhmm-dd."""
    found = [re.search(r"_(\d\d)(\d\d)([+-]\d\d)", path) for path in folds.path]
    hours, minutes, dec = np.array([x.groups() if x else [np.nan] * 3 for x in found], float).T
    return replace(folds, ra=15 * (hours + minutes / 60), dec=dec)


def report_real(name, folds, pulsar):
    found = Sifted(folds)
    leads = pulsar[found.leads[~found.signals.rfi]]
    pulsars, passing = (set(pulsar[rows]) - {-1} for rows in (pulsar >= 0, folds.score >= 0.5))
    looks = 1 + max(leads.tolist().index(each) for each in passing if each in leads)
    print(
        f"{name:24}{len(folds):5} folds, {(folds.score >= 0.5).sum():3} pass; "
        f"{len(found.signals):3} signals, {found.summary.rfi.sum():2} RFI; "
        f"{len(pulsars):3} pulsars, {len(passing):3} pass, all in the first {looks:3} rows but for "
        f"{len(passing - set(leads))} lost; {len(pulsars - set(leads))} lead no row"
    )


if __name__ == "__main__":
    {"rows": rows, "folds": simulated_folds, "real": real_folds}[sys.argv[1]](*sys.argv[2:])
