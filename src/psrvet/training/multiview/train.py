"""Train the multi-view model. The built-in weights come from here too."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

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
from psrvet.training.multiview.fit import Schedule, calibrate, embeddings, fit, hard_ones
from psrvet.training.multiview.storage import pack, starting_net
from psrvet.training.splits import groups_of, held_out
from psrvet.workers.loading import load_all_folds, sample_of

_LEARNING_RATE = 2e-3
# Shares of the simulated folds: to find the hard ones with, and to calibrate on.
_FIRST, _UNSEEN = 0.1, 0.03
_FEWEST_SIMULATED = 200
_REAL_SHARE = 0.3
# From more, the net learns each real fold's noise by heart, and does worse on new ones.
_MOST_VARIANTS = 24
_BANDLESS = 0.1
_MOST_TEST_FOLDS = 20_000
_MOST_CHECKED = 500


@dataclass(frozen=True)
class Plan:
    examples: int
    """Simulated folds, before the easy ones are thinned."""
    epochs: float
    holdout: float
    """The fraction of groups that is kept for the figures; with 1, only simulations are learnt."""
    seed: int = 0


def train_multiview(
    labelled: LabelledSet,
    plan: Plan,
    *,
    start: Model | None = None,
    unlabelled: Sequence[str] = (),
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
) -> Model:
    """A new net, or that of `start` trained further. What `start` learnt is not held out."""
    chosen_device, rng = choose_device(device), np.random.default_rng(plan.seed)
    torch.manual_seed(plan.seed)
    net = starting_net(start)
    is_test = held_out(groups_of(labelled, jobs=jobs), plan.holdout)
    if len(labelled) and is_test.all() and plan.holdout < 1:
        raise TrainingError("every group of these labels is held out; use --holdout 0")
    training, test = labelled.subset(~is_test), labelled.subset(is_test)
    test = test.subset(np.isin(test.paths, sample_of(test.paths, _MOST_TEST_FOLDS, plan.seed)))
    test_folds = load_all_folds(test.paths, jobs, refining=True)
    labelled_files = set(map(os.path.realpath, labelled.paths))
    unlabelled = [path for path in unlabelled if os.path.realpath(path) not in labelled_files]
    wanted = round(plan.examples * _REAL_SHARE)
    real = making.real_folds(training, unlabelled, wanted, seed=plan.seed, jobs=jobs)

    def made(tasks: Sequence[making.Task], **options: Any) -> Examples:
        return make_examples(tasks, seed=int(rng.integers(2**62)), jobs=jobs, **options)

    def simulated(share: float) -> list[making.Task]:
        return making.simulated_tasks(max(round(share * plan.examples), _FEWEST_SIMULATED))

    first = made(simulated(_FIRST))
    if start is None:
        net.learn_scales(torch.from_numpy(first.views["numbers"]).float())
    schedule = Schedule(plan.epochs, _LEARNING_RATE, weight_decay=0.1, seed=plan.seed)
    fit(net, first, schedule._replace(epochs=plan.epochs / 3), device=chosen_device)
    hard = made(simulated(1 - _FIRST), keep=partial(hard_ones, net, rng))
    varied = [
        made(making.variant_tasks(real[y], y, wanted, _MOST_VARIANTS, _BANDLESS)) for y in real
    ]
    examples = Examples.join(first, hard, *varied)
    fit(net, examples, schedule, device=chosen_device, checkpoint_path=checkpoint)
    unseen = made(simulated(_UNSEEN))
    net.learn_familiar(embeddings(net, unseen))
    calibrate(net, unseen)

    description = asdict(plan) | {
        "start": start and start.fingerprint,
        "real_pulsars": len(real[1]),
        "real_others": len(real[0]),
        "unlabelled": len(real[None]),
        "surveys": sorted(set(training.surveys.tolist()) - {""}),
    }
    model = pack(net, seed=plan.seed, training=description)
    pulsars = real[1] + [fold for fold, y in zip(test_folds, test.labels, strict=True) if y]
    check_keeps_pulsars(model.score(pulsars[:_MOST_CHECKED]) >= PASS_SCORE)
    if len(set(test.labels)) < 2:
        return model
    counts = {"pulsars": int(test.labels.sum()), "others": int((test.labels == 0).sum())}
    found = metrics.summary(test.labels, model.score(test_folds))
    measured = {name: value for name, value in found.items() if np.isfinite(value)}
    return replace(model, figures={"held_out": counts | measured})
