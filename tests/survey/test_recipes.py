"""The manual's examples for scoring and surveys, run as they are written."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
from scoring_kit import rows_of, write_beam, write_tar

import psrvet

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "line", re.findall(r"(?m)^psrvet score .*", "".join(examples("how-to/replace-pics.md", "sh")))
)
def test_each_drop_in_line_writes_a_row_for_every_fold(beam, cli, line):
    plots = "".join(f"2023-01-15T12:00:00,0,{path.stem}.png\n" for path in beam)
    Path("candidates.csv").write_text(f"utc_start,pics_palfa,png_path\n{plots}")
    arguments = shlex.split(line)[1:]
    assert cli(*arguments).status == 0
    written = Path(arguments[arguments.index("-o") + 1]).read_text()
    assert [written.count(f"{path.stem}.") for path in beam] == [1] * len(beam)


SBATCH = r"""#!/bin/bash
# Runs a script at once. Of an array it runs the first two tasks and the last.
script=${*: -1}
[[ $1 != --dependency=* || $1 == --dependency=afterok:7 ]] || exit 1
last=$(sed -n 's/^#SBATCH --array=0-//p' "$script")
for task in 0 ${last:+1 $last}; do
    SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_PER_TASK=2 bash "$script" >&2 || exit
done
echo "7;cluster"
"""


def test_the_slurm_jobs_share_out_the_beams_sift_them_together_and_survive_a_requeue(beam):
    write_beam(Path("survey/beam0"), 2)
    write_tar("survey/beam1.tgz", {"c.npz": beam[4]}, "w:gz")
    for name, script in zip(
        ("score", "sift"), examples("how-to/run-a-survey.md", "bash"), strict=True
    ):
        Path(f"{name}.sbatch").write_text(script)
    Path("sbatch").write_text(SBATCH)
    Path("sbatch").chmod(0o755)
    (submit,) = [text for text in examples("how-to/run-a-survey.md", "sh") if "beams.txt" in text]
    environment = os.environ | {"PATH": f"{Path.cwd()}:{Path(sys.executable).parent}:{os.defpath}"}
    for expected in ("2 scored in", "(2 earlier, 0 now)"):
        jobs = subprocess.run(["bash", "-ec", submit], env=environment, capture_output=True)
        assert jobs.returncode == 0 and expected in jobs.stderr.decode(), jobs.stderr
    assert [row["path"] for row in rows_of(Path("signals.csv").read_text())][:2] == [
        "survey/beam1.tgz::c.npz",
        "survey/beam0/c001.npz",
    ]
    assert Path("follow/shortlist.html").exists()


def test_the_python_examples_run(cli, capsys):
    cli("demo")
    names = {}
    *base, with_estimators = examples("how-to/notebook.md", "python")
    for example in base:
        exec(example, names)
    assert "nan]" in capsys.readouterr().out and Path("best.png").stat().st_size
    written = pandas.read_csv("psrvet-demo/ranked.csv")
    assert list(names["frame"]) == list(written.drop(columns="base"))
    assert names["frame"].score.tolist() == pytest.approx(written.score.tolist())
    assert names["figure"]._repr_png_().startswith(b"\x89PNG")
    printed = json.loads(cli("evaluate", "psrvet-demo/simulated-beam", "--json").out)
    assert names["figures"] == printed
    assert names["figures"].to_pandas().auc["all"] == printed["auc"]
    pytest.importorskip("sklearn", reason="the last example needs the train extra")
    exec(with_estimators, names)
    assert names["aucs"].mean() > 0.6
    assert psrvet.score(names["table"].path[:1], "mine.psrvet")[0] > 0.5


def test_python_says_what_to_do_with_a_folder_and_hides_no_failure(beam):
    for many in ("beam", write_tar("b.tar", {"c.npz": beam[0]})):
        with pytest.raises(psrvet.PsrvetError, match=r"use psrvet\.rank"):
            psrvet.score(many, allow_errors=True)
    Path("bad.pfd").touch()
    Path("labels.csv").write_text(f"path,label\n{beam[0]},1\nbad.pfd,0\n")
    with pytest.raises(psrvet.PsrvetError, match=r"bad\.pfd: empty"):
        psrvet.evaluate("labels.csv")
    assert len(psrvet.evaluate("labels.csv", allow_errors=True)["errors"]) == 1
    exec(examples("reference/labels.md", "python")[0], {})


def test_rank_takes_a_catalogue_by_its_name(beam):
    Path("known.csv").write_text(f"name,P (s),dm\nJ0000+0000,{psrvet.read(beam[4]).period},80\n")
    assert psrvet.rank(beam[4], catalogue="known.csv").known == ["J0000+0000"]
