from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from plain_folds import fold_of, plain_cube, plain_fold

import psrvet
from psrvet.errors import TrainingError
from psrvet.formats.npz import write_npz
from psrvet.models import save_model
from psrvet.simulate import simulate
from psrvet.tables.labels import read_labels
from psrvet.training import adapt as adapting
from psrvet.training.adapt import adapt
from psrvet.training.multiview import fit as fitting
from psrvet.training.multiview.examples import make_examples, simulated_tasks
from psrvet.training.multiview.net import MultiViewNet
from psrvet.training.multiview.storage import pack, unpack
from psrvet.training.splits import held_out

FIRST_VIEWS = {"kind": "views", "revision": 1}
SIMULATED = {}


@pytest.fixture(autouse=True)
def simulating_once(monkeypatch):
    """Every round of adapting draws the same simulated folds, which take most of its time."""

    def remembered(tasks, **options):
        if not tasks or tasks[0].func is not simulated_tasks(1)[0].func:
            return make_examples(tasks, **options)
        key = repr(([task.args for task in tasks], options))
        if key not in SIMULATED:
            SIMULATED[key] = make_examples(tasks, **options)
        return SIMULATED[key]

    monkeypatch.setattr(adapting, "make_examples", remembered)


def labelled(folder, folds, label):
    folder.mkdir()
    for index, fold in enumerate(folds):
        write_npz(fold, folder / f"{index}.npz")
    rows = [f"{index}.npz,{label},beam{index}" for index in range(len(folds))]
    (folder / "labels.csv").write_text("\n".join(["path,label,group", *rows]))
    return read_labels(folder / "labels.csv")


def site_rfi(seed, lit):
    """A pulsar in all but that it lights a fixed pattern of sub-bands."""
    noise = plain_cube(0, seed=seed)
    return fold_of(noise + (plain_cube(50, seed=seed) - noise) * lit[:, None])


def test_train_command_writes_a_model_that_has_learnt(cli, tmp_path):
    cli("simulate", tmp_path / "folds", "-n", 80, "--bins", 32, "--pulsar-fraction", 0.25)
    output = tmp_path / "mine.psrvet"
    options = ["--examples", 1500, "--epochs", 12, "--unlabelled", tmp_path / "folds", "-j", 1]
    done = cli("train", "multiview", tmp_path / "folds/labels.csv", "-o", output, *options)
    assert done.status == 0
    model = psrvet.load_model(output)
    assert model.figures["held_out"]["auc"] > 0.8
    held = model.figures["held_out"]["pulsars"] + model.figures["held_out"]["others"]
    assert model.training["real_pulsars"] + model.training["real_others"] == 80 - held
    pulsar, noise = psrvet.score([plain_fold(20), plain_fold(0)], model)
    assert noise < 0.5 < pulsar


def test_holding_out_everything_learns_from_simulations_alone(cli, tmp_path):
    cli("simulate", tmp_path / "folds", "-n", 20, "--bins", 32)
    options = ["--holdout", 1, "--examples", 256, "--epochs", 30, "-o", tmp_path / "m.psrvet"]
    assert cli("train", "multiview", tmp_path / "folds", *options).status == 0
    model = psrvet.load_model(tmp_path / "m.psrvet")
    assert model.training["real_pulsars"] + model.training["real_others"] == 0
    assert model.figures["held_out"]["pulsars"] + model.figures["held_out"]["others"] == 20


def test_adapt_command_writes_a_model_and_reports_its_checks(cli, tmp_path):
    labelled(tmp_path / "rfi", [site_rfi(seed, np.arange(32) % 2 == 0) for seed in range(20)], 0)
    done = cli("adapt", tmp_path / "rfi", "-o", tmp_path / "m.psrvet", "-j", 1)
    assert (done.status, "held-out labels" in done.err) == (0, True)
    checks = psrvet.load_model(tmp_path / "m.psrvet").figures["labels"]
    assert checks["false_alarms"] < checks["false_alarms_before"] / 2
    refused = cli("adapt", tmp_path / "rfi", "-o", tmp_path / "d.psrvet", "--model", "dcgan-svm")
    assert (refused.status, "only multiview models adapt" in refused.err) == (2, True)


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    examples = make_examples(simulated_tasks(300), seed=0, jobs=1)
    schedule = fitting.Schedule(epochs=6, learning_rate=1e-3, weight_decay=0.1, muon=True)
    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 5)
    nets = []
    for seed in (0, 1):
        # The second run finds the first's last checkpoint, so its own start must not matter.
        torch.manual_seed(seed)
        nets.append(MultiViewNet())
        fitting.fit(nets[-1], examples, schedule, 0, checkpoint_path=tmp_path / "state")
    assert all(map(torch.equal, nets[0].parameters(), nets[1].parameters()))


def test_mining_keeps_every_mistake_and_few_of_the_easy_examples():
    net, examples = unpack(psrvet.load_model())[0], make_examples(simulated_tasks(300), seed=4)
    hard = fitting.hard_ones(net, np.random.default_rng(0), examples)
    mistakes = [((fitting.decisions(net, e) > 0) != e.labels).sum() for e in (examples, hard)]
    assert mistakes[0] == mistakes[1] > 0
    assert len(hard) < 0.6 * len(examples)


def test_examples_do_not_depend_on_the_number_of_workers():
    one, two = (make_examples(simulated_tasks(300), seed=4, jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.views["numbers"], two.views["numbers"])


def test_held_out_groups_stay_held_out_as_labels_grow():
    groups = [f"beam{index}" for index in range(2000)]
    assert held_out(groups, 0.25).mean() == pytest.approx(0.25, abs=0.03)
    assert held_out(groups[:50], 0.25).tolist() == held_out(groups, 0.25)[:50].tolist()
    assert not held_out(groups, 0).any()


def test_adapting_to_rfi_alone_learns_it_keeps_pulsars_and_does_not_forget(tmp_path):
    patterns = [np.arange(32) % 2 == 0, np.arange(32) // 4 % 2 == 0]
    unseen = [[site_rfi(seed, lit) for seed in range(100, 120)] for lit in patterns]
    model = psrvet.load_model()
    assert all((psrvet.score(folds, model) >= 0.5).mean() > 0.5 for folds in unseen)
    for index, lit in enumerate(patterns):
        labels = labelled(tmp_path / str(index), [site_rfi(seed, lit) for seed in range(20)], 0)
        save_model(adapt(labels, model, jobs=1), tmp_path / "adapted.psrvet")
        model = psrvet.load_model(tmp_path / "adapted.psrvet")
    assert all((psrvet.score(folds, model) >= 0.5).mean() < 0.2 for folds in unseen)
    assert psrvet.score([plain_fold(14, seed=seed) for seed in range(20)], model).min() > 0.5
    faint = [plain_fold(9, seed=seed) for seed in range(200, 400)]
    assert (psrvet.score(faint, model) >= 0.5).mean() > 0.95
    assert len(model.training["adaptations"]) == 2


def test_a_round_on_another_kind_of_rfi_does_not_undo_the_first(tmp_path):
    rows = np.arange(32)
    kinds = [
        lambda seed: site_rfi(seed, rows % 2 == 0),
        lambda seed: plain_fold(75, phases=(0.3 + 0.03 * (rows // 2 % 2))[:, None], seed=seed),
    ]
    unseen = [[kind(seed) for seed in range(100, 120)] for kind in kinds]
    # As if a release with easier simulated pulsars had adapted it before.
    earlier = {"simulated": {"recall_unadapted": 1.0, "recall": 1.0}}
    model = replace(psrvet.load_model(), figures=earlier)
    for index, kind in enumerate(kinds):
        assert (psrvet.score(unseen[index], model) >= 0.5).mean() > 0.8
        labels = labelled(tmp_path / str(index), [kind(seed) for seed in range(20)], 0)
        model = adapt(labels, model, jobs=1)
    assert all((psrvet.score(folds, model) >= 0.5).mean() < 0.2 for folds in unseen)


def test_update_that_loses_recall_is_refused(tmp_path):
    pulsars = [fold for fold, label, _ in simulate(60, seed=9) if label]
    with pytest.raises(TrainingError, match="refused"):
        adapt(labelled(tmp_path / "wrong", pulsars, 0), psrvet.load_model(), jobs=1)


def test_users_folds_are_kept_beside_an_adapted_model_and_an_old_one_gives_them_up(tmp_path):
    memory = make_examples(simulated_tasks(40), seed=1, settings=FIRST_VIEWS, jobs=1)
    old = pack(MultiViewNet(FIRST_VIEWS, blocks=0).eval())
    inside = safetensors.numpy.save({**memory.views, "labels": memory.labels})
    old = replace(old, members={**old.members, "memory.safetensors": inside})
    save_model(old, tmp_path / "old.psrvet")

    save_model(pack(*unpack(psrvet.load_model(tmp_path / "old.psrvet"))), tmp_path / "new.psrvet")
    new = psrvet.load_model(tmp_path / "new.psrvet")
    assert not new.refines
    assert memory.views["profile"][0].tobytes() not in (tmp_path / "new.psrvet").read_bytes()
    assert np.array_equal(unpack(new)[1].views["profile"], memory.views["profile"])
    (tmp_path / "new.psrvet.private").unlink()
    assert len(unpack(new)[1]) == 0
