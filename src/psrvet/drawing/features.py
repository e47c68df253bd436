"""The distributions of Lyon's features."""

import os

import numpy as np

from psrvet.candidate import MILLISECOND_PERIOD
from psrvet.drawing.figures import Figure, save_figure
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.tables.feature_tables import FeatureTable

_BINS = 50


def draw_distributions(table: FeatureTable, path: str | os.PathLike[str]) -> None:
    """A panel for each feature, with a histogram for each kind of candidate."""
    from matplotlib.ticker import SymmetricalLogLocator

    figure = Figure((13, 6), layout="constrained")
    rows = {"others": table.labels == 0, "pulsars": table.labels == 1}
    if table.periods is not None:
        rows["millisecond pulsars"] = rows["pulsars"] & (table.periods < 1000 * MILLISECOND_PERIOD)
    kinds = {name: table.features[mask] for name, mask in rows.items() if mask.any()}
    for column, axes in enumerate(figure.subplots(2, len(FEATURE_NAMES) // 2).flat):
        everything = table.features[:, column]
        edges = np.histogram_bin_edges(everything, _BINS)
        low, median, high = np.quantile(everything, [0, 0.5, 1])
        if high - median > 5 * (median - low):
            edges = np.sinh(np.histogram_bin_edges(np.arcsinh(everything), _BINS))
            axes.set_xscale("asinh")
            axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1))
            axes.xaxis.set_major_formatter("{x:g}")
        for name, features in kinds.items():
            counts, _ = np.histogram(features[:, column].clip(edges[0], edges[-1]), edges)
            axes.stairs(counts / len(features), edges, label=f"{name} ({len(features):,})")
        axes.set_xlabel(FEATURE_NAMES[column])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(kinds))
    figure.supylabel("fraction of its kind")
    save_figure(figure, path, "reproduce")
