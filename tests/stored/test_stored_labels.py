"""Label databases as each format wrote them. Never rewrite one."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from psrvet.labels.events import Event, Fold, Label, Role
from psrvet.labels.history import History, in_force
from psrvet.labels.store import LabelStore


def opened(version, folder):
    sample = Path(__file__).with_name(version) / "labels.sqlite"
    return closing(LabelStore(shutil.copy(sample, folder), "ann"))


def test_stored_labels_of_format_three_keep_their_signals_exceptions_and_imports(tmp_path):
    history = History()
    with opened("v3", tmp_path) as store:
        for event in in_force(store.events().values()):
            history.add(event)
    found = [
        [(each.user, each.label, each.role, each.note) for each in history.opinions([digit * 16])]
        for digit in "123"
    ]
    assert found == [
        [("ann", "T1_CAND", "lead", "see beam 7")],
        [("ann", "T1_CAND", "member", ""), ("bob", "NOISE", "own", "")],
        [("ann", "RFI", "own", "")],
    ]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_migrated_labels_stay_with_their_folds_and_signals_can_be_added(tmp_path, version):
    folds = (Fold("1" * 16, "/survey/z.pfd", 0.5, role=Role.LEAD),)
    with opened(version, tmp_path) as store:
        before = list(store.events().values())
        store.record(Event("new", "label", "ann", label=Label.RFI, folds=folds))
    with closing(LabelStore(tmp_path / "labels.sqlite", "ann")) as store:
        *earlier, added = store.events().values()
    assert {fold.role for event in before for fold in event.folds} == {Role.OWN}
    assert (earlier, added.folds) == (before, folds)
