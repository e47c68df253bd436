"""Count the RFI that a model passes, among folds that a real search chose in a synthetic survey.

    python benchmarks/searched_rfi.py FOLDS.tar.gz TRUTH.csv [MODEL...] [--record]

The folds lie in a folder for each beam. TRUTH has `name,beam,snr,f0,dm` for each injected pulsar.
`--record` stores the figures in each MODEL file, for `psrvet info` to show.
"""

import argparse
import csv
import tarfile
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

import psrvet
from psrvet import metrics
from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.models import save_model

BRIGHT, FAINTEST, CLEAR = 30, 5, 9
DM_TOLERANCE, CYCLES = 25, 1.5


def ratio_to(fold, pulsar: dict) -> Fraction | None:
    """The fold's frequency over the pulsar's, if it is a harmonic that the search could find."""
    f0, snr = float(pulsar["f0"]), float(pulsar["snr"])
    ratio = Fraction(1 / fold.period / f0).limit_denominator(16 if snr > BRIGHT else 4)
    is_simple = snr > BRIGHT or (snr > FAINTEST and ratio.numerator <= 8)
    in_step = abs(1 / fold.period - ratio * f0) * fold.tobs < CYCLES
    at_its_dm = abs(fold.dm - float(pulsar["dm"])) < DM_TOLERANCE
    return ratio if is_simple and in_step and at_its_dm else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folds")
    parser.add_argument("truth", type=Path)
    parser.add_argument("models", nargs="*", default=["multiview"])
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    truth = list(csv.DictReader(arguments.truth.read_text().splitlines()))
    with tempfile.TemporaryDirectory() as folder, tarfile.open(arguments.folds) as archive:
        archive.extractall(folder, filter="data")
        paths = sorted(Path(folder).rglob("*.ar"))
        folds = list(map(psrvet.read, paths))
    ratios = [
        {ratio_to(fold, pulsar) for pulsar in truth if pulsar["beam"] == path.parent.name} - {None}
        for path, fold in zip(paths, folds, strict=True)
    ]
    is_pulsar = np.array([bool(found) for found in ratios])
    for model in arguments.models:
        found = psrvet.load_model(model).assess(folds)
        kinds = {
            "RFI and noise": ~is_pulsar,
            "of S/N 8 or more": ~is_pulsar & (found.snr >= SIGNIFICANT_SNR),
            "pulsars' folds": is_pulsar,
            "of S/N 9 or more": is_pulsar & (found.snr >= CLEAR),
        }
        print(model)
        for name, rows in kinds.items():
            print(f"  {name}: {(found.score[rows] >= PASS_SCORE).sum()} of {rows.sum()} pass")
        if arguments.record:
            summary = metrics.summary(is_pulsar, found.score)
            figures = {name: round(summary[name], 4) for name in ("auc", "tp", "fn", "fp", "tn")}
            save_model(replace(psrvet.load_model(model), figures={"synthetic": figures}), model)


if __name__ == "__main__":
    main()
