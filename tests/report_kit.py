"""A small multi-beam survey in two tables, one for each epoch, and the reading of a report."""

import re
from html import unescape

import numpy as np
from review_kit import save_table
from scoring_kit import write_fold

from psrvet.tables.followups import Shortlist
from psrvet.tables.ranked import Ranked

SPACING = 20 / 3600
PULSAR = {(0, 0): 40, (0, 1): 20, (1, 0): 14}
"""Its S/N in the beams that find it, by their steps east and north."""


def write_rows(table, rows):
    """Each row has a `path` from the table's folder, and a fold there unless it has an `error`."""
    table.parent.mkdir(parents=True, exist_ok=True)
    for seed, row in enumerate(rows):
        if "error" not in row:
            header = {key: row[key] for key in ("period", "dm", "ra", "dec", "mjd") if key in row}
            write_fold(table.parent / row["path"], row["snr"] / 14, seed, **header)
    columns = {"score": np.full(len(rows), np.nan)}
    for name, example in {name: cell for row in rows for name, cell in row.items()}.items():
        blank = type(example)() if isinstance(example, str | bool) else np.nan
        cells = [row.get(name, blank) for row in rows]
        columns[name] = cells if blank == "" else np.array(cells)
    base = [str(table.parent)] * len(rows)
    return save_table(Ranked(location=columns["path"], base=base, **columns), table)


def write_epochs(folder, name="cand"):
    """A pulsar that fades from the middle of 25 beams, and noise. Both nights share names."""
    tables = []
    for night, mjd in enumerate((60000.5, 60030.25)):
        rows = []
        for beam, (east, north) in enumerate(np.ndindex(5, 5)):
            snr = PULSAR.get((east - 2, north - 2))
            found = {"score": 0.9995, "period": 0.0123, "dm": 70, "snr": snr and snr - 4 * night}
            noise = {
                "score": 0.01,
                "period": 0.3 * 1.0713 ** (beam + 25 * night),
                "dm": 9 * beam + 200,
                "snr": 5,
            }
            place = {"ra": 100 + SPACING * (east - 2), "dec": SPACING * (north - 2), "mjd": mjd}
            rows.append({"path": f"beam{beam:02}/{name}.npz", **(found if snr else noise), **place})
        tables.append(write_rows(folder / f"night{night}" / "ranked.csv", rows))
    return tables


def shortlist_of(folder, **changes):
    """One known pulsar, found 3 degrees from its place in the catalogue."""
    write_fold(fold := folder / "beam12/cand.npz", 3, period=0.0123, dm=70, ra=100, dec=5)
    numbers = {
        "score": 0.9995, "snr": 40, "dm": 70, "dm_min": 68, "dm_max": 72, "ra": 100, "dec": 5,
        "period": 0.0123, "period_err": 2.5e-8, "period_min": 0.01228, "period_max": 0.01232,
        "period_topo_min": 0.0122787, "period_topo_max": 0.0123213, "pepoch": 60000.5,
        "acceleration_max": 50, "beams": 3, "epochs": 1, "known_ra": 100, "known_dec": 8,
        "known_separation": 3,
    }  # fmt: skip
    texts = {
        "name": "J0640+0800_12.3ms", "path": "beam12/cand.npz", "location": str(fold),
        "frame": "barycentric", "known": "J0640+0800", "why": "passes with S/N 40.0",
        "orbit": "a millisecond pulsar may be in a binary", "origin": "ranked.csv",
        "files": "J0640+0800_12.3ms.observe.par beams/60000.5000_12.sh", "chosen": "by rank",
        "notes": "no PulsarX candidate, because the telescope is not known",
        "catalogue": "psrcat.db@b627096d",
    }  # fmt: skip
    columns = {name: np.array([value], float) for name, value in numbers.items()}
    return Shortlist(**columns | {name: [text] for name, text in texts.items()} | changes)


def words_of(html):
    return " ".join(unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", html)).split())


def articles(report):
    return re.findall(r"(?s)<article.*?</article>", report.read_text())


def plotted(report):
    """The path of each lead fold."""
    return list(map(unescape, re.findall(r'<p class="path lead">(.*?)<', report.read_text())))
