"""Small labelled sets for the tests of the image methods."""

import numpy as np

from psrvet import Candidate
from psrvet.formats.npz import write_npz
from psrvet.training.images.data import PlotSet


def panel(rng, snr=0.0, rows=16, bins=32, phase=None, duty=0.06):
    """Unit noise, and a Gaussian pulse of this matched-filter S/N over the whole panel."""
    phase = rng.random() if phase is None else phase
    distance = (np.arange(bins) / bins - phase + 0.5) % 1 - 0.5
    pulse = np.exp(-0.5 * (2.3548 * distance / duty) ** 2)
    pulse -= pulse.mean()
    return rng.normal(size=(rows, bins)) + snr * pulse / np.sqrt(rows * (pulse**2).sum())


def fold(rng, snr=0.0, *, band=True, band_snr=None, rows=16, bins=32):
    phase = rng.random()
    subbands = panel(rng, snr if band_snr is None else band_snr, rows, bins, phase)
    return Candidate(
        subints=panel(rng, snr, rows, bins, phase),
        subbands=subbands if band else None,
        freqs=np.linspace(1200, 1500, rows),
        period=rng.uniform(0.1, 1),
        dm=rng.uniform(10, 500),
    )


def examples(count, seed=0, **shape):
    """(fold, label, group): every third is a pulsar."""
    rng = np.random.default_rng(seed)
    labels = [int(index % 3 == 0) for index in range(count)]
    return [(fold(rng, 25 * label, **shape), label, f"g{i}") for i, label in enumerate(labels)]


def plot_set(labelled_folds, sizes=(48, 64)):
    return PlotSet.of(labelled_folds, sizes)


def write_folds(folder, count, seed=0):
    """Write folds and return their label file."""
    folder.mkdir(exist_ok=True)
    lines = ["path,label,group"]
    for index, (candidate, label, group) in enumerate(examples(count, seed)):
        write_npz(candidate, folder / f"{index}.npz")
        lines.append(f"{index}.npz,{label},{group}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"
