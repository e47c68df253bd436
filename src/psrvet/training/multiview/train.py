"""Train the multi-view model: long on simulated folds, then briefly on real ones too."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from psrvet import metrics
from psrvet.candidate import PASS_SCORE
from psrvet.errors import TrainingError
from psrvet.models import Model
from psrvet.tables.labels import LabelledSet
from psrvet.training.checkpoint import choose_device
from psrvet.training.checks import check_keeps_pulsars
from psrvet.training.multiview import examples as making
from psrvet.training.multiview.examples import Examples, make_examples
from psrvet.training.multiview.fit import CPU, Schedule, calibrate, fit, hard_ones
from psrvet.training.multiview.net import MultiViewNet
from psrvet.training.multiview.storage import pack
from psrvet.training.splits import groups_of, held_out
from psrvet.workers.loading import load_all_folds, sample_of

_SCOUTING = Schedule(epochs=4, learning_rate=4e-3, weight_decay=0.1, muon=True)
_TUNING = Schedule(epochs=4, learning_rate=6e-4, weight_decay=0.1, muon=True)
# Shares of the simulated folds: to find the hard ones with, and to calibrate on.
_FIRST, _UNSEEN = 0.15, 0.03
_FEWEST_SIMULATED = 200
_REAL_SHARE = 0.3
# From more, the net learns each real fold's noise by heart, and does worse on new ones.
MOST_VARIANTS = 32
BANDLESS = 0.1
_MOST_TEST_FOLDS = 20_000
_MOST_CHECKED = 500


def train_multiview(
    labelled: LabelledSet,
    *,
    examples: int,
    epochs: float,
    holdout: float,
    seed: int = 0,
    unlabelled: Sequence[str] = (),
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
) -> Model:
    """Simulate this many `examples`, and keep the share `holdout` of the groups for the figures."""
    chosen_device, rng = choose_device(device), np.random.default_rng(seed)
    torch.manual_seed(seed)
    is_test = held_out(groups_of(labelled, jobs=jobs), holdout)
    if len(labelled) and is_test.all() and holdout < 1:
        raise TrainingError("every group of these labels is held out; use --holdout 0")
    training, test = labelled.subset(~is_test), labelled.subset(is_test)
    test = test.subset(np.isin(test.paths, sample_of(test.paths, _MOST_TEST_FOLDS, seed)))
    test_folds = load_all_folds(test.paths, jobs, refining=True)
    labelled_files = set(map(os.path.realpath, labelled.paths))
    unlabelled = [path for path in unlabelled if os.path.realpath(path) not in labelled_files]
    wanted = round(examples * _REAL_SHARE)
    real = making.real_folds(training, unlabelled, wanted, seed=seed, jobs=jobs)
    made = partial(make_examples, seed=rng, jobs=jobs)

    def simulated(share: float) -> list[making.Task]:
        return making.simulated_tasks(max(round(share * examples), _FEWEST_SIMULATED))

    # A short first training picks out the hard examples for the long one.
    first = made(simulated(_FIRST))
    net = MultiViewNet()
    net.learn_scales(torch.from_numpy(first.views["numbers"]).float())
    fit(net, first, _SCOUTING, seed, chosen_device)
    thinned = partial(hard_ones, net, rng)
    hard = Examples.join(thinned(first), made(simulated(1 - _FIRST), keep=thinned))
    fit(net, hard, _SCOUTING._replace(epochs=epochs), seed, chosen_device, checkpoint)
    varied = (making.variant_tasks(real[y], y, wanted, MOST_VARIANTS, BANDLESS) for y in real)
    tune(net, Examples.join(*map(made, varied)), hard, seed, chosen_device)
    calibrate(net, made(simulated(_UNSEEN)))

    description = {"examples": examples, "epochs": epochs, "holdout": holdout, "seed": seed} | {
        "real_pulsars": len(real[1]),
        "real_others": len(real[0]),
        "unlabelled": len(real[None]),
        "surveys": sorted(set(training.surveys.tolist()) - {""}),
    }
    model = pack(net, seed=seed, training=description)
    pulsars = real[1] + [fold for fold, y in zip(test_folds, test.labels, strict=True) if y]
    check_keeps_pulsars(model.score(pulsars[:_MOST_CHECKED]) >= PASS_SCORE)
    if len(set(test.labels)) < 2:
        return model
    found = metrics.defined(metrics.summary(test.labels, model.score(test_folds)))
    return replace(model, figures={"held_out": metrics.class_counts(test.labels) | found})


def tune(
    net: MultiViewNet, real: Examples, simulated: Examples, seed: int, device: torch.device = CPU
) -> None:
    """Teach the net the hard variants of real folds, among simulated ones that it must keep."""
    if len(real := hard_ones(net, np.random.default_rng(seed), real)):
        fit(net, Examples.join(real, simulated.sample(2 * len(real), seed)), _TUNING, seed, device)
