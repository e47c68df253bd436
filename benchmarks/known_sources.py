"""How often known sources and groups are right, on real folds and with pulsars drawn beside them.

Run: python benchmarks/known_sources.py ../shared/data
"""

import re
import sys
from pathlib import Path

import numpy as np

from psrvet.catalogue.reading import Catalogue, read_catalogue
from psrvet.folds.evidence import measure
from psrvet.physics.sky import has_position, unit_vectors
from psrvet.sifting.detections import Detections
from psrvet.sifting.detections import measure as measured
from psrvet.sifting.known import match_known
from psrvet.sifting.signals import Sifting
from psrvet.tables.labels import read_labels
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked
from psrvet.workers.mapping import map_candidates

joined = Detections.joined
CLUSTERS = {"Terzan 5": "J1748-2446", "47 Tucanae": "J0024-7204", "M28": "J1824-2452"}
BEAMS = {"Effelsberg": "PFFTS_4745_01_0001", "Parkes": "/htru-beam/", "GMRT (RFI)": "/gmrt/"}
TRIALS = 4000
rng = np.random.default_rng(0)


def describe(folds):
    evidence = measure(folds)
    names = ("period", "dm", "ra", "dec", "mjd", "tobs", "period_bary")
    columns = {name: [getattr(fold, name) for fold in folds] for name in names}
    bands = [(None, None) if fold.freqs is None else fold.freqs[[0, -1]] for fold in folds]
    columns["low_mhz"], columns["high_mhz"] = zip(*bands, strict=True)
    return scored(snr=evidence["snr"], duty=evidence["duty"], **columns)


def scored(snr, **columns):
    """S/N stands in for the score, so that no figure depends on a model."""
    return Detections(snr=snr, score=snr / (snr + 8), **columns)


def annotate(folds, catalogue=None):
    """Detections as a table, with the columns that sifting gives."""
    columns = {name: np.array(vars(folds)[name]) for name in vars(folds).keys() & NUMBER_FORMATS}
    paths = [""] * len(folds.period)
    return Sifting(Ranked(path=paths, location=paths, **columns), catalogue).folds


def report(what, hits):
    print(f"  {what:62}{np.sum(hits):5} of {len(hits):5}  {np.mean(hits):7.2%}")


def strangers(like, period, dm):
    """Unrelated pulsars, as the observation of the first row of `like` would list them."""
    setting = ("ra", "dec", "mjd", "tobs", "low_mhz", "high_mhz")
    return scored(
        period=period,
        dm=dm,
        snr=7 + 5 * rng.pareto(1.2, len(period)).clip(max=60),
        duty=np.exp(rng.uniform(np.log(0.02), np.log(0.3), len(period))),
        **{name: getattr(like, name)[0] for name in setting},
    )


def periods_like(periods, count):
    return rng.choice(periods, count) * rng.lognormal(0, 0.2, count)


def names(real, labelled, catalogue):
    print("Known sources")
    known = np.array(annotate(real, catalogue).known)
    listed = np.isin(labelled.groups, catalogue.columns["name"]) & (labelled.labels == 1)
    pulsars = np.flatnonzero(labelled.labels == 1)
    without_own = np.zeros(len(real.period), bool)
    for row in pulsars:
        # Where the labels give no name, or an older one, the name found is the fold's own.
        own = labelled.groups[row] if listed[row] else same_source(labelled.groups[row], known[row])
        others = Catalogue([source for source in catalogue.sources if source.name != own])
        without_own[row] = len(match_known(measured(real.subset([row])), others).row)
    for where, rows in (
        ("with", has_position(real.ra, real.dec)),
        ("without", ~has_position(real.ra, real.dec)),
    ):
        right = (known == labelled.groups)[listed & rows]
        report(f"catalogued pulsars {where} a position: right name", right)
        report("  another name", ((known != "") & (known != labelled.groups))[listed & rows])
        report("  non-pulsars: any name", (known != "")[(labelled.labels == 0) & rows])
        report("  own pulsar removed: any name", without_own[(labelled.labels == 1) & rows])


def same_source(label, found):
    is_a_name = re.match(r"J\d{4}[+-]", label)
    return (
        found if not is_a_name or (label[:8] == found[:8] != "" and label[-1].isdigit()) else label
    )


def new_pulsars(real, catalogue):
    print("New pulsars (drawn) that get a name")
    known = catalogue.columns
    template = real.subset(
        np.flatnonzero(has_position(real.ra, real.dec) & (real.low_mhz > 1000))[:1]
    )
    for cluster, prefix in CLUSTERS.items():
        members = np.flatnonzero(np.char.startswith(known["name"], prefix))
        like = Detections(period=[1], score=1, ra=known["ra"][members[0]], tobs=3600,
                       dec=known["dec"][members[0]], low_mhz=900, high_mhz=1670)  # fmt: skip
        dm = rng.choice(known["dm"][members], TRIALS)
        drawn = strangers(like, periods_like(known["period"][members], TRIALS), dm)
        report(f"{cluster} ({len(members)} known), at its DM", named(drawn, catalogue))
        quoted = [float(f"{period:.3g}") for period in drawn.period]
        bare = scored(drawn.snr, period=quoted, dm=(dm + rng.normal(0, 0.1, TRIALS)).round(1))
        report("  with no position, and a period of three figures", named(bare, catalogue))
    beside = rng.choice(np.flatnonzero(known["dm"] > 0), TRIALS)
    drawn = strangers(template, periods_like(known["period"], TRIALS), known["dm"][beside])
    columns = vars(drawn)
    place = {"ra": known["ra"][beside], "dec": known["dec"][beside]}
    report("at a known pulsar's position and DM", named(Detections(**columns | place), catalogue))
    nowhere = {"ra": np.nan, "dec": np.nan, "dm": drawn.dm * rng.lognormal(0, 0.05, TRIALS)}
    report("without a position", named(Detections(**columns | nowhere), catalogue))


def old_pulsars(catalogue):
    print("Catalogued pulsars (drawn) that get their own name, and another")
    known, rng = catalogue.columns, np.random.default_rng(1)
    count = len(known["name"])
    sign = rng.choice([-1, 1], count)
    motion = rng.uniform(-1, 1, (2, count)) * [np.full(count, 1e-4), known["period_spread"]]
    period = known["period"] * (1 + motion.sum(axis=0))
    seen = {"period": period, "mjd": known["epoch"], "tobs": 600, "low_mhz": 1200, "high_mhz": 1500}
    seen |= {name: known[name] for name in ("dm", "ra", "dec")}
    for what, changes in {
        "moved by the Earth and their orbits": {},
        "  with a barycentric period": {"period_bary": period * (1 - motion[0])},
        "  one stated error away": {
            "period": period * (1 + sign * known["period_error"]),
            "dm": known["dm"] + sign * known["dm_error"],
        },
        "  at a DM 20% away": {"dm": known["dm"] * (1 + 0.2 * sign)},
        "  at half the period": {"period": period / 2},
        "  with no position, at a DM 2% away": {"ra": np.nan, "dm": known["dm"] * (1 + sign / 50)},
    }.items():
        found = match_known(measured(scored(np.full(count, 20.0), **seen | changes)), catalogue)
        right = np.sum(found.row == found.head)
        print(f"  {what:62}{right:5} and {len(found.row) - right:3} of {count}")


def named(detections, catalogue):
    return np.isin(
        np.arange(len(detections.period)), match_known(measured(detections), catalogue).row
    )


def lost(background, drawn):
    """Whether each drawn pulsar is led by another fold, or flagged as RFI."""
    detections = joined(drawn, background)
    found = annotate(detections)
    best = np.zeros(found.group.max() + 1)
    np.maximum.at(best, found.group, detections.score)
    return ((detections.score < best[found.group]) | found.rfi)[: len(drawn.period)]


def groups(real, labelled, catalogue):
    print("Groups")
    paths, known = np.array(labelled.paths), catalogue.columns
    harmonics = annotate(real).group[labelled.groups == "J1848-0123"]
    report("folds of J1848-0123 in its best fold's group", harmonics == harmonics.min())
    print("Unrelated pulsars (drawn) that join another's group or are flagged as RFI")
    dms = known["dm"][known["dm"] > 0]
    for name, marker in BEAMS.items():
        beam = real.subset(np.flatnonzero(np.char.find(paths, marker) >= 0))
        brightest = beam.dm[beam.snr.argmax()]
        for what, count, choices in (
            ("20 at a time", 20, dms),
            ("200 at a time", 200, dms),
            ("20 at the brightest fold's DM", 20, [brightest]),
        ):
            draws = [
                strangers(beam, periods_like(known["period"], count), rng.choice(choices, count))
                for _ in range(TRIALS // count // 2)
            ]
            report(f"{name} beam, {what}", np.concatenate([lost(beam, d) for d in draws]))
    in_clusters = known["period"][[bool(re.search(r"\d[A-Za-z]+$", n)) for n in known["name"]]]
    nothing = real.subset(np.arange(0))
    for what, count, setting in (
        ("50 in a 1 h observation", 50, {"tobs": 3600, "ra": 267.0, "dec": -24.8}),
        ("300 in a 3 min observation", 300, {"tobs": 180, "ra": 267.0, "dec": -24.8}),
        ("50 with no position or duration", 50, {}),
    ):
        like = Detections(period=[1], score=1, **setting)
        draws = [
            strangers(like, periods_like(in_clusters, count), 238.0) for _ in range(TRIALS // count)
        ]
        report(f"cluster at one DM, {what}", np.concatenate([lost(nothing, d) for d in draws]))


def interference(real, labelled):
    """GMRT's folds carry no position, but each name gives its pointing: HR_hhmm-dd."""
    print("RFI flag, on GMRT folds placed by their names")
    rows = np.flatnonzero(labelled.surveys == "gmrt")
    found = [re.search(r"_(\d\d)(\d\d)([+-]\d\d)", labelled.paths[row]) for row in rows]
    rows = rows[[match is not None for match in found]]
    hours, minutes, dec = np.array([match.groups() for match in found if match], dtype=float).T
    columns = vars(real.subset(rows))
    survey = Detections(**columns | {"ra": 15 * (hours + minutes / 60), "dec": dec})
    flagged, is_pulsar = annotate(survey).rfi, labelled.labels[rows] == 1
    report("non-pulsars flagged", flagged[~is_pulsar])
    report("pulsars flagged", flagged[is_pulsar])
    sky = unit_vectors(survey.ra, survey.dec)
    same = np.abs(np.log(survey.period[:, None] / survey.period)) < 1e-4
    places = [len(np.unique((sky[near] * 6).round(), axis=0)) for near in same]
    report(
        "  of those whose period (to 1e-4) is in 8 parts of the sky", flagged[np.array(places) >= 8]
    )
    return survey


def main(data):
    labelled = read_labels(data / "candidates/labels.csv")
    catalogue = read_catalogue(data / "samples/psrcat/psrcat.db")
    real = joined(*(batch.result for batch in map_candidates(describe, labelled.paths, jobs=1)))
    names(real, labelled, catalogue)
    new_pulsars(real, catalogue)
    old_pulsars(catalogue)
    groups(real, labelled, catalogue)
    survey = interference(real, labelled)
    periods = catalogue.columns["period"]
    draws = [strangers(survey, periods_like(periods, 40), 50.0) for _ in range(TRIALS // 40)]
    report(
        "drawn pulsars flagged",
        np.concatenate([annotate(joined(d, survey)).rfi[:40] for d in draws]),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
