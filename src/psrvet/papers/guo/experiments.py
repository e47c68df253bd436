"""The experiments of Guo et al., and two controls, on any labelled set.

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
