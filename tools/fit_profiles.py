"""Fit Gaussian components to real pulse profiles, for the simulator's library of shapes.

    python tools/fit_profiles.py PROFILES.csv src/psrvet/simulate/shapes.json

Each row of PROFILES.csv starts with the 128 bins of one pulsar's profile.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

BINS = 128
MAX_COMPONENTS = 4
MIN_PEAK_TO_NOISE = 15
PHASES = np.arange(BINS) / BINS - 0.5


def model(parameters):
    phase, fwhm, height = parameters[1:].reshape(-1, 3).T[..., None]
    offsets = (PHASES - phase + 0.5) % 1 - 0.5
    return parameters[0] + (height * np.exp(-4 * np.log(2) * (offsets / fwhm) ** 2)).sum(axis=0)


def fit(profile, noise):
    """Add components while each lowers chi-squared by more than chance would."""
    best, best_misfit = np.zeros(1), np.inf
    for count in range(1, MAX_COMPONENTS + 1):
        rest = profile - model(best)
        start = [*best, PHASES[rest.argmax()], 0.03, np.clip(rest.max(), 0.01, 1.5)]
        bounds = [-1, *[-1, 0.006, 0] * count], [1, *[1, 0.5, 2] * count]
        found = least_squares(lambda p: (model(p) - profile) / noise, start, bounds=bounds)
        if 2 * found.cost > best_misfit - 25:
            break
        best, best_misfit = found.x, 2 * found.cost
    return best


def main(source, target):
    shapes = []
    for profile in np.loadtxt(source, delimiter=",", usecols=range(BINS)):
        profile = np.roll(profile - np.median(profile), BINS // 2 - profile.argmax())
        profile /= profile.max()
        noise = np.median(np.abs(np.diff(profile))) / 0.954 + 1e-3
        if noise > 1 / MIN_PEAK_TO_NOISE:
            continue
        parameters = fit(profile, noise)
        curve = model(parameters) - parameters[0]
        duty = max(np.mean(curve > curve.max() / 2), 1 / BINS)
        components = parameters[1:].reshape(-1, 3) / [duty, duty, 1]
        shapes.append(json.dumps(components.round(2).tolist(), separators=(",", ":")))
    Path(target).write_text("[\n" + ",\n".join(sorted(shapes)) + "\n]\n")
    print(f"{len(shapes)} shapes")


if __name__ == "__main__":
    main(*sys.argv[1:])
