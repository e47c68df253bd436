"""The experiments of Guo et al., and two controls, on any labelled set, beside their own figures.

Each gives rows of figures measured on test data. Settings and thresholds come from validation data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch.utils.flop_counter import FlopCounterMode

from psrvet import metrics
from psrvet.drawing.text_tables import table
from psrvet.folds.panels import PLOTS
from psrvet.training.images import nets
from psrvet.training.images.data import PlotSet
from psrvet.training.images.methods import Fitter
from psrvet.training.images.options import GAN_METHODS, PAPER_SPLIT, PAPER_WIDTH, PLOT_SIZES
from psrvet.training.images.runtime import Run

Row = dict[str, Any]

LABEL_BUDGETS = (20, 100, 500)
SCENARIO_FPR = 0.01
LARGE_SET = 10_000
"""Rows of each class in the large training set."""
_PROBE_ROWS = 1_000

# F1, recall and precision: on HTRU Medlat (Table 5), then on PMPS-26k (Table 6).
_PUBLISHED: dict[tuple, tuple] = {
    ("rbf-svm", "subints"): ((0.868, 0.854, 0.882), (0.820, 0.806, 0.835)),
    ("rbf-svm", "subbands"): ((0.866, 0.847, 0.886), (0.813, 0.798, 0.828)),
    ("cnn", "subints"): ((0.953, 0.956, 0.950), (0.883, 0.886, 0.881)),
    ("cnn", "subbands"): ((0.952, 0.953, 0.951), (0.879, 0.879, 0.880)),
    ("dcgan-svm", "subints"): ((0.963, 0.966, 0.961), (0.889, 0.895, 0.885)),
    ("dcgan-svm", "subbands"): ((0.964, 0.963, 0.965), (0.886, 0.891, 0.881)),
    # The same and the FPR: Table 7, then Table 8.
    ("pca-svm", "subbands", "small"): ((0.730, 0.654, 0.827, 0.0), (0.776, 0.814, 0.742, 0.330)),
    ("pca-svm", "subbands", "large"): ((0.803, 0.744, 0.872, 0.0), (0.783, 0.840, 0.734, 0.372)),
    ("pca-svm", "subints", "small"): ((0.695, 0.612, 0.804, 0.004), (0.735, 0.730, 0.740, 0.250)),
    ("pca-svm", "subints", "large"): ((0.702, 0.620, 0.808, 0.004), (0.720, 0.710, 0.731, 0.248)),
    ("cgan-svm", "subbands", "small"): ((1.0, 1.0, 1.0, 0.0), (0.9995, 1.0, 0.999, 0.002)),
    ("cgan-svm", "subbands", "large"): ((1.0, 1.0, 1.0, 0.0), (0.998, 0.998, 0.999, 0.0)),
    ("cgan-svm", "subints", "small"): ((1.0, 1.0, 1.0, 0.0), (1.0, 1.0, 1.0, 0.0)),
    ("cgan-svm", "subints", "large"): ((1.0, 1.0, 1.0, 0.0), (1.0, 1.0, 1.0, 0.0)),
    ("cnn", "subbands", "small"): ((0.941, 0.928, 0.955, 0.018), (0.897, 0.904, 0.890, 0.124)),
    ("cnn", "subbands", "large"): ((0.860, 0.818, 0.907, 0.004), (0.851, 0.806, 0.902, 0.002)),
    ("cnn", "subints", "small"): ((0.902, 0.878, 0.928, 0.022), (0.898, 0.880, 0.916, 0.048)),
    ("cnn", "subints", "large"): ((0.810, 0.754, 0.874, 0.006), (0.888, 0.858, 0.921, 0.016)),
}
_FIGURES = ("f1", "recall", "precision", "fpr")
_SETS = {"medlat": "HTRU_Medlat", "pmps": "PMPS-26k"}
_MEASURED = ("auc", *_FIGURES, "balanced_f1", "balanced_precision", *_SETS.values())
_CAPTIONS = {
    "comparison": "Tables 5 and 6: 30/30/40 split, at the threshold of the best validation F1.\n"
    "Balanced is for even classes, as are the paper's F1, recall and precision on its two sets.",
    "scenarios": "Tables 7 and 8: small and large training sets, at 1% FPR on validation data.\n"
    "Balanced is for even classes, as are the paper's F1, recall, precision and FPR on its sets.",
    "probe": "Figure 13: softmax probe (paper: 0.889 at the end)",
    "labels": "Few labels: AUC on both plots",
    "operations": "Multiply-accumulates for one plot, in millions",
}
_COLUMNS = {
    "comparison": ("method", "gan", "plot", *_MEASURED),
    "scenarios": ("method", "plot", "scenario", *_MEASURED),
    "probe": ("plot", "step", "f1", ""),
    "labels": ("method", "gan", "labels", "pulsars", "auc", "range"),
    "operations": ("net", "at_paper_width", "at_our_width", "paper"),
}


class Experiments:
    def __init__(self, data: PlotSet, run: Run, paper_split: bool = False, draws: int = 3) -> None:
        """`draws` is how many sets of labels are drawn for each budget."""
        self.data, self.run, self.paper_split, self.draws = data, run, paper_split, draws

    @cached_property
    def fitter(self) -> Fitter:
        fitter = Fitter.split(self.data, self.run, PAPER_SPLIT, self.paper_split)
        return replace(fitter, probe=self._probe)

    def settings(self) -> Row:
        return {
            "pulsars": int((self.data.labels == 1).sum()),
            "non_pulsars": int((self.data.labels == 0).sum()),
            "unlabelled": len(self.data.unlabelled),
            "split": "paper" if self.paper_split else "groups",
            "width": self.run.channels,
            "steps": self.run.steps,
            "seed": self.run.random_state,
        }

    def comparison(self) -> Iterator[Row]:
        """Tables 5 and 6, with both readings of what the GAN is trained on and with no training."""
        fitter, plots = self.fitter, self.fitter.plots()
        variants = [("rbf-svm", "", fitter), ("cnn", "", fitter)]
        for gan_data in ["pulsars"] if self.run.as_published else ["pulsars", "balanced"]:
            variants.append(("dcgan-svm", gan_data, fitter.varied(gan_data=gan_data)))
        for method, gan, variant in [*variants, ("dcgan-svm", "untrained", fitter.untrained())]:
            for plot in plots:
                yield {"method": method, "gan": gan, "plot": plot} | _tested(variant, method, plot)

    def scenarios(self) -> Iterator[Row]:
        """Tables 7 and 8. `large, real only` shows what the generated pulsars themselves add."""
        # The paper tests on 500 of 1,196 pulsars, and sets C and the threshold by that part's FPR.
        shares = (696, 500) if self.run.as_published else (0.45, 0.15, 0.4)
        fitter = Fitter.split(self.data, self.run, shares, self.paper_split)
        pulsars, others = self._shuffled_classes(fitter.training, self.run.random_state)
        small = replace(fitter, training=np.union1d(pulsars, others[: len(pulsars)]))
        large = replace(fitter, training=np.union1d(pulsars, others[:LARGE_SET]))
        evened = large.varied(generated=max(len(others[:LARGE_SET]) - len(pulsars), 0))
        variants = {"small": small, "large": evened, "large, real only": large}
        for method, plot in product(("pca-svm", "cgan-svm", "cnn"), small.plots()):
            for scenario, variant in variants.items():
                row: Row = {"method": method, "plot": plot, "scenario": scenario}
                row |= {"real": len(variant.training), "generated": variant.run.generated}
                yield row | _tested(variant, method, plot, SCENARIO_FPR)

    def probe(self) -> Iterator[Row]:
        """Figure 13: a softmax classifier on the last layer, at each of the GAN's checkpoints."""
        plot = self.fitter.plots()[0]
        untrained = self.fitter.untrained().gan_for("dcgan-svm", plot).discriminator
        yield {"plot": plot, "step": 0, "f1": self._probe(plot, untrained)}
        for record in self.fitter.gan_for("dcgan-svm", plot).history:
            yield {"plot": plot, "step": record["step"], "f1": record["probe"]}

    def labels(self, methods: Sequence[str] = tuple(PLOT_SIZES)) -> Iterator[Row]:
        """Each method on both plots with few labels, validation's among them, and then with all.

        The GANs see every plot outside the test part and no label, so all budgets share them.
        """
        available = np.setdiff1d(self.data.labelled, self.fitter.test)
        base = replace(self.fitter.varied(gan_data="all"), gan_rows=available, probe=None, gans={})
        variants = [(m, "all" if m in GAN_METHODS else "", base) for m in methods]
        if "dcgan-svm" in methods:
            variants.append(("dcgan-svm", "untrained", base.untrained()))
        for budget in [*(n for n in LABEL_BUDGETS if n < len(available)), len(available)]:
            parts = [self._budgeted(available, budget, draw) for draw in range(self.draws)]
            pulsars = int(self.data.labels[np.concatenate(parts[0])].sum())
            for method, gan, variant in variants:
                aucs = []
                for training, validation in parts:
                    fitter = replace(variant, training=training, validation=validation)
                    classifier = fitter.classifier(method, fitter.plots())
                    classifier.calibrate(self.data, validation)
                    aucs.append(metrics.auc(*classifier.judged(self.data, fitter.test)))
                row = {"method": method, "gan": gan, "labels": budget, "pulsars": pulsars}
                yield row | {"auc": float(np.mean(aucs)), "aucs": aucs}

    def operations(self) -> Iterator[Row]:
        """Each net's multiply-accumulates at both widths, and the count that the paper states."""
        stated = {"cnn": 6.7e6, "dcgan discriminator": 10.41e9, "cgan discriminator": 26.28e6}
        ours = multiply_accumulates(self.run.channels)
        for net, count in multiply_accumulates(PAPER_WIDTH).items():
            row = {"net": net, "at_paper_width": count, "at_our_width": ours[net]}
            yield row | {"paper": stated.get(net)}

    def _shuffled_classes(self, rows: np.ndarray, seed: int | list[int]) -> list[np.ndarray]:
        rows = np.random.default_rng(seed).permutation(rows)
        return [rows[self.data.labels[rows] == label] for label in (1, 0)]

    def _budgeted(self, rows: np.ndarray, budget: int, draw: int) -> list[np.ndarray]:
        """Training and validation rows: half of them pulsars, or as near that as there are."""
        pulsars, others = self._shuffled_classes(rows, [self.run.random_state, draw])
        pulsars = pulsars[: max(budget // 2, budget - len(others))]
        picked = np.union1d(pulsars, others[: budget - len(pulsars)])
        # So few labels may come from too few groups to divide. The test set stays apart anyway.
        return self.data.divide(picked, (0.75, 0.25), self.run.random_state + draw, grouped=False)

    def _probe(self, plot: str, discriminator: nets.Discriminator) -> float:
        """F1 on equally weighted classes. A softmax of two classes is a logistic regression."""
        last_layer, size = nets.DeepFeatures(discriminator, pooled=False), PLOT_SIZES["dcgan-svm"]
        training, (features, labels) = (
            self.run.table(last_layer, self.data.classes(plot, size, rows), _PROBE_ROWS)
            for rows in (self.fitter.training, self.fitter.test)
        )
        classifier = LogisticRegression(C=0.1, class_weight="balanced", tol=1e-3, max_iter=1000)
        decisions = classifier.fit(*training).decision_function(features)
        return _figures(labels, decisions, 0)["balanced_f1"]


def _tested(fitter: Fitter, method: str, plot: str, fpr: float | None = None) -> Row:
    """Figures at the threshold for `fpr`, or else at that of the best F1 on validation data.

    As published, the latter is the classifier's own.
    """
    classifier, data = fitter.classifier(method, [plot]), fitter.data
    tuning = metrics.curve(*classifier.judged(data, data.having(plot, fitter.validation)))
    threshold = 0.0
    if fpr or not fitter.run.as_published:
        threshold = tuning.threshold_at_fpr(fpr or tuning.fpr[tuning.f1.argmax()])
    return _figures(*classifier.judged(data, data.having(plot, fitter.test)), threshold)


def _figures(labels: np.ndarray, decisions: np.ndarray, threshold: float) -> Row:
    figures = metrics.summary(labels, decisions, threshold)
    # The paper tests on as many pulsars as non-pulsars, which flatters precision.
    passed = figures["recall"] + figures["fpr"]
    figures["balanced_precision"] = figures["recall"] / passed if passed else np.nan
    figures["balanced_f1"] = 2 * figures["recall"] / (1 + passed)
    return metrics.defined(figures)


def multiply_accumulates(width: int) -> dict[str, int]:
    """Those of each net's convolutions and dense layers, for one plot."""
    with torch.device("meta"):
        large, small = torch.zeros(1, 1, 64, 64), torch.zeros(1, 1, 48, 48)
        noise, condition = torch.zeros(1, nets.LATENT_SIZE), torch.zeros(1, dtype=torch.long)
        discriminator = nets.Discriminator(64, width)
        passes = {
            "cnn": (nets.PicsCnn(), [small]),
            "dcgan discriminator": (discriminator, [large, condition]),
            "dcgan features": (nets.DeepFeatures(discriminator, pooled=True), [large]),
            "dcgan generator": (nets.Generator(64, width), [noise, condition]),
            "cgan discriminator": (nets.Discriminator(48, width, 2), [small, condition]),
            "cgan generator": (nets.Generator(48, width, 2), [noise, condition]),
        }
    counts = {}
    for name, (net, inputs) in passes.items():
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            net.eval()(*inputs)
        counts[name] = counter.get_total_flops() // 2
    return counts


def reproduce(
    ours: Experiments, theirs: Experiments | None, wanted: Sequence[str], *, quiet: bool = False
) -> dict[str, Any]:
    """The settings, and the rows of each wanted experiment (by default all) under its name.

    `theirs` is a second run as published. It is laid out alike, under `as_published`.
    """
    results: dict[str, Any] = {"settings": ours.settings()}
    published: dict[str, Any] = {}
    if theirs:
        results["as_published"] = published = {"settings": theirs.settings()}
    if not quiet:
        print(_table("Settings", [results["settings"]], [published["settings"]] if theirs else []))
    for name in _CAPTIONS:
        if wanted and name not in wanted:
            continue
        results[name] = list(map(_with_published, getattr(ours, name)()))
        if theirs and name in ("comparison", "scenarios", "probe"):
            published[name] = list(map(_with_published, getattr(theirs, name)()))
        if not quiet:
            rows = results[name], published.get(name, [])
            print(_table(_CAPTIONS[name], *rows, _COLUMNS[name]), flush=True)
    return results


def _case(row: Row) -> tuple:
    return tuple(row[key] for key in ("method", "plot", "scenario", "step") if key in row)


def _with_published(row: Row) -> Row:
    """The row, with the paper's figures for it if there are any."""
    if row.get("gan") == "untrained" or _case(row) not in _PUBLISHED:
        return row
    medlat, pmps = (dict(zip(_FIGURES, values, strict=False)) for values in _PUBLISHED[_case(row)])
    return row | {"paper": {"medlat": medlat, "pmps": pmps}}


def _table(caption: str, ours: list[Row], theirs: list[Row], columns: Sequence[str] = ()) -> str:
    """Each row of a run as published stands under our row for the same case."""
    same_case = {(row.get("gan"), _case(row)): row for row in theirs}
    rows = []
    for row in ours:
        rows.append({"run": "ours", **_shown(row)})
        if published := same_case.get((row.get("gan"), _case(row))):
            rows.append({"run": "as published", **_shown(published)})
    return table(caption, rows, [*(["run"] if theirs else []), *(columns or ours[0])])


def _shown(row: Row) -> Row:
    if "net" in row:
        return row | {key: row[key] / 1e6 for key in _COLUMNS["operations"][1:] if row[key]}
    shown = row | {"plot": PLOTS.get(row.get("plot", ""))}
    for name, figures in row.get("paper", {}).items():
        shown[_SETS[name]] = " ".join(f"{figure:.3f}" for figure in figures.values())
    if "aucs" in row:
        shown["range"] = f"{min(row['aucs']):.3f} to {max(row['aucs']):.3f}"
    if "step" in row:
        shown[""] = "#" * round(40 * row["f1"])
    return shown
