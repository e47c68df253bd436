import os
import subprocess
from fractions import Fraction

import pytest
from followup_kit import BINARY, followup_files, option, target_of

from psrvet.errors import UsageError
from psrvet.observing.commands import Refold
from psrvet.observing.observations import Observation
from psrvet.observing.scripts import Scripts

PROGRAMS = ("prepfold", "dspsr", "psrfold_fil")
SLOW = {"period": 4.3, "pdot": 0, "pddot": 0, "duty": 0.01, "tobs": 600}
SLOW["pepoch"] = BINARY["mjd"] + 300 / 86400


@pytest.fixture
def run(tmp_path):
    """The words that a script gives to a program, for each of its commands."""
    for program in PROGRAMS:
        (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\0" "$@"; printf "\\1"\n')
        (tmp_path / program).chmod(0o755)

    def run(texts, *arguments):
        ((name, text),) = [item for item in texts.items() if item[0].endswith(".sh")]
        script = tmp_path / "a folder" / name
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(text)
        path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        out = subprocess.check_output(["sh", script, *arguments], env=path, cwd=tmp_path, text=True)
        return [command.split("\0")[:-1] for command in out.split("\1")[:-1]]

    return run


def texts_of(*rows, raw=None, mask=None):
    folds = (Observation(**BINARY | row) for row in rows)
    return Scripts(raw, mask).files(Refold("signal", fold, fold) for fold in folds)


def test_names_in_a_script_stay_text(run, tmp_path):
    nasty = "$(touch made) `touch made`'\"; touch made\ntouch made # *"
    target = target_of({"path": f"{nasty}.ar", "beam": nasty}, name=nasty, known=nasty)
    _, texts = followup_files([target], f"{tmp_path}/$raw {{beam}}", "/{stem}")
    for program in PROGRAMS:
        (words,) = run(texts, program, "an $option")
        assert "an $option" in words and words[-1] == f"{tmp_path}/$raw {nasty}"
    assert not (tmp_path / "made").exists()


def test_with_patterns_a_script_runs_as_it_is(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2014-12-09").mkdir()
    files = [tmp_path / f"2014-12-09/07_{part}.fil" for part in (1, 2)]
    for file in files:
        file.touch()
    texts = texts_of({}, raw="{date}/{beam}_*.fil", mask="/masks/{mjd:.2f}_{folder}.mask")
    (words,) = run(texts)
    assert words[-4:] == ["-mask", "/masks/57000.25_beam.mask", *map(str, files)]
    assert run(texts, "psrfold_fil")[0][-3:] == ["-f", *map(str, files)]


@pytest.mark.parametrize("pattern", ["{bean}", "{beam", "{}", "{beam.upper}", "{mjd:s}"])
def test_a_pattern_with_a_wrong_field_is_refused(pattern):
    with pytest.raises(UsageError, match=r"--raw .*\{beam\}"):
        Scripts(pattern)


def test_a_field_that_the_fold_lacks_is_named():
    with pytest.raises(UsageError, match=r"cand\.ar: has no beam"):
        texts_of({"beam": ""}, raw="{beam}.fil")


@pytest.mark.parametrize(("row", "bins"), [(SLOW, 512), ({}, 64), ({"period": 0.0021}, 32)])
def test_bins_resolve_the_pulse_and_every_subintegration_holds_some_turns(run, row, bins):
    texts, fold = texts_of(row), BINARY | row
    (prepfold,), (dspsr,), (pulsarx,) = (run(texts, program) for program in PROGRAMS)
    assert option(prepfold, "-n") == option(dspsr, "-b") == option(pulsarx, "-b") == bins
    lengths = fold["tobs"] / option(prepfold, "-npart"), option(dspsr, "-L"), option(pulsarx, "-L")
    assert all(3.9 * fold["period"] < length < fold["tobs"] / 30 for length in lengths)


def test_pulsarx_is_given_each_signals_bins_by_its_period(run):
    (words,) = run(texts_of(SLOW, {}), "psrfold_fil")
    fast, fast_bins, slow, slow_bins = map(float, words[words.index("--nbinplan") + 1 :][:4])
    assert (fast < 0.005 < slow < 4.3, fast_bins, slow_bins) == (True, 64, 512)


def test_the_users_options_win(run):
    texts = texts_of({})
    assert run(texts, "prepfold", "-n", "20", "a.fil")[0][-3:] == ["-n", "20", "a.fil"]
    (words,) = run(texts, "psrfold_fil", "--nbin=20", "-L", "5", "-o", "mine")
    assert words[4:] == ["--nbin=20", "-L", "5", "-o", "mine"]


def test_a_doubtful_period_is_folded_at_its_rival_too(run):
    (entry,), texts = followup_files([target_of({}, rival=Fraction(3))])
    own, rival = run(texts, "prepfold")
    for name in ("-p", "-pd"):
        assert option(rival, name) == pytest.approx(3 * option(own, name))
    assert [fold["why"] for fold in entry.refold_rows()] == ["showed it", "3 x the period"]


def test_a_negative_dm_is_folded_at_zero(run):
    texts = texts_of({"dm": -0.7})
    (prepfold,) = run(texts, "prepfold")
    assert prepfold[prepfold.index("-dm") + 1] == "0"
    assert "-0.7" not in "".join(texts.values())


def test_a_piece_of_the_data_is_folded_alone(run):
    texts = texts_of({"part": (0.25, 0.5)})
    (prepfold,), (dspsr,), (pulsarx,) = (run(texts, program) for program in PROGRAMS)
    assert (option(prepfold, "-start"), option(prepfold, "-end")) == (0.25, 0.5)
    assert (option(dspsr, "-S"), option(dspsr, "-T")) == (1800, 1800)
    assert pulsarx[:3] == ["--frac", "0.25", "0.5"]
