"""Made-up feature tables, with the published tables' skewness before kurtosis."""

import numpy as np
from scipy import stats

from psrvet.tables.feature_tables import FeatureTable

ONE_CELL = {
    "nn": {"size": (3,), "decay": (0.1,)},
    "svm": {"cost": (0.1,), "pulsar_weight": (3,)},
    "c50": {"confidence": (0.25,), "trials": (10,)},
}
"""Grids that leave nothing to search."""


def feature_rows(pulsars=40, others=160, seed=0, height=6.0):
    """Features and labels of noise vectors, with a bump in those of the pulsars."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat([1, 0], [pulsars, others]))
    bump = np.exp(-0.5 * ((np.arange(64) - 32) / 2) ** 2)
    columns = []
    for _ in ("profile", "curve"):
        heights = labels * rng.uniform(0.5, 1.5, len(labels)) * height
        rows = rng.normal(size=(len(labels), 64)) + heights[:, None] * bump
        columns += [rows.mean(1), rows.std(1), stats.skew(rows, 1), stats.kurtosis(rows, 1)]
    return np.column_stack(columns).round(6), labels


def feature_table(**options):
    features, labels = feature_rows(**options)
    return FeatureTable("made-up", features, labels, np.arange(len(labels)).astype(str))


def table_lines(features, labels, separator=","):
    return [
        separator.join(map(str, [*row, label]))
        for row, label in zip(features.tolist(), labels, strict=True)
    ]


def write_table(path, **options):
    path.write_text("\n".join(table_lines(*feature_rows(**options))))
    return path
