"""Update a multi-view model from a reviewer's labels, without losing pulsars."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.special import expit

from psrvet.candidate import Candidate
from psrvet.errors import TrainingError
from psrvet.models import Model
from psrvet.simulate import Simulated
from psrvet.simulate.variants import lookalikes
from psrvet.tables.labels import LabelledSet
from psrvet.training.multiview.examples import (
    Examples,
    examples_of,
    make_examples,
    real_folds,
    simulated_tasks,
    variant_tasks,
)
from psrvet.training.multiview.fit import Schedule, decisions, fit
from psrvet.training.multiview.net import MultiViewNet
from psrvet.training.multiview.storage import pack, unpack
from psrvet.training.splits import groups_of, held_out

_MAX_RECALL_LOSS = 0.01
# Pulsars with the very period, DM and width of the RFI are the first to go, and are rare.
_MAX_LOOKALIKE_LOSS = 0.03
_LOOKALIKE_SHARE = 0.4
# How often a false alarm that the net already rejects is shown, against one that fools it.
_EASY_WEIGHT = 0.02
_HOLDOUT = 0.2
_MOST_VARIANTS = 160
_MEMORY = 3000
# Every round is checked on the same simulated pulsars, which no round trains on.
_CHECK_SEED = 2**40
# How far to go from the old weights towards the new.
_STEPS = (1.0, 0.75, 0.5)
# More would hide an update that has learnt to reject pulsars.
_MOST_LIFT = 0.4
_HINT = "look for pulsars labelled RFI or noise"


@dataclass(frozen=True)
class Effort:
    """How many examples of each kind for a few dozen labels, and how long to train on them."""

    real: int = 1800
    replayed: int = 2400
    checked: int = 1000
    epochs: float = 5
    learning_rate: float = 7e-4

    def for_labels(self, count: int) -> "Effort":
        scale = np.clip((count / 40) ** 0.5, 1, 5)
        return replace(self, real=round(scale * self.real), replayed=round(scale * self.replayed))


def adapt(
    labelled: LabelledSet,
    model: Model,
    *,
    unlabelled: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    advance: Callable[[int], None] = lambda percent: None,
) -> Model:
    """A new model, or TrainingError if every update would lose recall.

    A trial without some of the groups is checked on them; the final update then uses every label.
    `advance` is told of the progress, in steps that sum to 100.
    """
    if not len(labelled):
        raise TrainingError("there are no labels to adapt to; label some candidates first")
    net, memory = unpack(model)
    rounds = list(model.training.get("adaptations", []))
    is_held = held_out(groups_of(labelled, jobs=jobs), _HOLDOUT)
    is_held &= not is_held.all()
    round_ = _Round(net, model, Effort().for_labels(len(labelled)), seed + len(rounds), jobs)
    advance(40)
    learnt, folds = round_.site_examples(labelled.subset(~is_held), unlabelled, 1 - is_held.mean())
    held, unseen = round_.site_examples(labelled.subset(is_held), (), is_held.mean())
    advance(20)
    figures = {}
    if unseen:
        figures["held_out"] = round_.update(Examples.join(learnt, memory), unseen)[1]
    advance(20)
    learnt = Examples.join(learnt, held)
    adapted, found = round_.update(Examples.join(learnt, memory), folds + unseen)
    advance(20)
    # A step that was cut short to save pulsars may have learnt nothing for what it costs.
    if found["step"] < 1 and found["false_alarms"] > found["false_alarms_before"] / 4:
        raise TrainingError(
            f"refused: these labels cannot be learnt without losing pulsars; {_HINT}"
        )

    figures["labels"] = found
    figures["simulated"] = {"recall_unadapted": round_.baseline, "recall": round_.recall(adapted)}
    pulsars = int(labelled.labels.sum())
    rounds.append({"pulsars": pulsars, "others": len(labelled) - pulsars, "seed": seed})
    # An equal sample of every round so far is kept, to rehearse in later ones.
    learnt = learnt.sample(_MEMORY // len(rounds), seed)
    return pack(
        adapted,
        Examples.join(memory.sample(_MEMORY - len(learnt), seed), learnt),
        threshold=model.threshold,
        seed=model.seed,
        training={**model.training, "adaptations": rounds},
        figures=figures,
    )


class _Round:
    """What the trial and the final update share."""

    def __init__(
        self, parent: MultiViewNet, model: Model, effort: Effort, seed: int, jobs: int | None
    ) -> None:
        self.parent, self.model = parent, model
        self.effort, self.seed, self.jobs = effort, seed, jobs
        self.made = partial(make_examples, seed=seed, settings=parent.settings, jobs=jobs)
        self.replay = self._as_scored(self.made(simulated_tasks(effort.replayed)))
        self.pulsars = self.made(simulated_tasks(effort.checked, pulsars=1), seed=_CHECK_SEED)
        # Measured against the first model, so that small losses cannot add up over rounds.
        # Only the loss carries over: another release may have measured it on other pulsars.
        earlier = model.figures.get("simulated", {})
        lost = earlier.get("recall_unadapted", 0) - earlier.get("recall", 0)
        self.baseline: float = self.recall(parent) + lost

    def site_examples(
        self, labelled: LabelledSet, unlabelled: Sequence[str], share: float
    ) -> tuple[Examples, list[Simulated]]:
        """Variants of real folds, and the labelled folds themselves."""
        count = round(self.effort.real * share)
        real = real_folds(
            labelled, unlabelled, count, seed=self.seed, jobs=self.jobs, refining=self.model.refines
        )
        made = {y: self.made(variant_tasks(real[y], y, count, _MOST_VARIANTS)) for y in real}
        varied = Examples.join(made[0], made[None])
        alike = self._lookalikes(real[0], round(_LOOKALIKE_SHARE * len(varied)), self.seed)
        # Taught as certain, the faintest injected pulsars would raise the score of all noise.
        injected = self._as_scored(Examples.join(varied.subset(varied.labels == 1), alike))
        examples = Examples.join(made[1], varied.subset(varied.labels == 0), injected)
        return examples, [Simulated(fold, y, "labelled") for y in (0, 1) for fold in real[y]]

    def recall(self, net: MultiViewNet) -> float:
        return float(self._passes(net, self.pulsars).mean())

    def update(
        self, new: Examples, folds: list[Simulated]
    ) -> tuple[MultiViewNet, dict[str, float]]:
        """The boldest step towards `new` that keeps the simulated pulsars and those of `folds`."""
        trained = copy.deepcopy(self.parent)
        torch.manual_seed(self.seed)
        # The older nets, which have no blocks, are slower to learn.
        rate = self.effort.learning_rate * (1 if trained.blocks else 2)
        schedule = Schedule(self.effort.epochs, rate, 0)
        fit(trained, Examples.join(self._stressing_mistakes(new), self.replay), schedule, self.seed)

        others = [fold.candidate for fold in folds if not fold.label]
        alike = self._lookalikes(others, self.effort.checked // 4, _CHECK_SEED)
        alike = alike.subset(self._passes(self.parent, alike))
        real = examples_of(folds, self.parent.settings)
        is_pulsar, before = real.labels == 1, self._passes(self.parent, real)
        for step in _STEPS:
            net = self._stepped(trained, step)
            after, recall = self._passes(net, real), self.recall(net)
            lost = int(before[is_pulsar].sum() - after[is_pulsar].sum())
            if recall < self.baseline - _MAX_RECALL_LOSS:
                cause = f"recall on simulated pulsars from {self.baseline:.1%} to {recall:.1%}"
            elif (missed := (~self._passes(net, alike)).sum()) > _MAX_LOOKALIKE_LOSS * len(alike):
                cause = f"recall on pulsars like the labelled RFI by {missed / len(alike):.0%}"
            elif lost > _MAX_RECALL_LOSS * is_pulsar.sum():
                cause = f"the labelled pulsars that pass by {lost}"
            else:
                return net, {
                    "step": step,
                    "pulsars": int(is_pulsar.sum()),
                    "pulsars_kept": int(after[is_pulsar].sum()),
                    "others": int((~is_pulsar).sum()),
                    "false_alarms_before": int(before[~is_pulsar].sum()),
                    "false_alarms": int(after[~is_pulsar].sum()),
                }
        raise TrainingError(f"refused: adapting would lower {cause}; {_HINT}")

    def _lookalikes(self, folds: Sequence[Candidate], count: int, seed: int) -> Examples:
        """Pulsars that differ from these false alarms only as a real one would."""
        each = max(round(count / max(len(folds), 1)), 1)
        return self.made([partial(lookalikes, fold, each) for fold in folds[:count]], seed=seed)

    def _as_scored(self, examples: Examples) -> Examples:
        """The examples with the old net's own answers, which keep what it knows."""
        return replace(examples, labels=expit(decisions(self.parent, examples)))

    def _stressing_mistakes(self, examples: Examples) -> Examples:
        """As many examples, with the false alarms drawn by how well they fool the old net."""
        rows, rng = np.arange(len(examples)), np.random.default_rng(self.seed)
        if len(others := rows[examples.labels == 0]):
            weights = self._as_scored(examples.subset(others)).labels.astype(float) + _EASY_WEIGHT
            rows[others] = rng.choice(others, len(others), p=weights / weights.sum())
        return examples.subset(rows)

    def _stepped(self, trained: MultiViewNet, step: float) -> MultiViewNet:
        net = copy.deepcopy(self.parent)
        for weights, target in zip(net.parameters(), trained.parameters(), strict=True):
            weights.data.lerp_(target.data, step)
        # Each round lowers the faintest pulsars a little. Raising every score makes that good.
        faintest = np.quantile(decisions(net, self.pulsars), max(1 - self.baseline, 0))
        net.head.bias.data += float(np.clip(self.model.threshold - faintest, 0, _MOST_LIFT))
        return net

    def _passes(self, net: MultiViewNet, examples: Examples) -> np.ndarray:
        return decisions(net, examples) >= self.model.threshold
