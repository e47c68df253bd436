import json
import subprocess
import sys
from pathlib import Path

import pytest

FUZZER = Path(__file__).parents[1] / "fuzzing.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize(("target", "count"), [("folds", 2000), ("models", 100)])
def test_damaged_files_give_a_score_or_our_own_error(target, count):
    command = [sys.executable, FUZZER, target, "--count", str(count)]
    fuzzer = subprocess.run(command, capture_output=True, text=True)
    assert fuzzer.returncode == 0, fuzzer.stdout + fuzzer.stderr
    outcomes = json.loads(fuzzer.stdout)
    assert min(outcomes["scored"], outcomes["refused"]) > count / 10
