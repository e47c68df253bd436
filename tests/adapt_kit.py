"""What stands in for training under the app's Adapt button. It runs in another process.

Files in the survey's folder steer it and tell what it was given.
"""

import json
import os
import time
from pathlib import Path

import onnx

from psrvet.errors import TrainingError
from psrvet.models import Model
from psrvet.progress import progress_bar
from psrvet.review.adapt_job import LEARNING
from psrvet.workers.mapping import map_tasks

VIEWS = {"kind": "views", "revision": 1}


def turn_over(labelled, model, jobs):
    """A model that likes the faintest best. It waits while there is a file called `hold`."""
    folder = Path(labelled.paths[0]).parents[1]
    labels = {Path(p).stem: int(n) for p, n in zip(labelled.paths, labelled.labels, strict=True)}
    (folder / "given.json").write_text(json.dumps({"labels": labels, "model": model.name}))
    with progress_bar(LEARNING, 4) as advance:
        advance(1)
        while (folder / "hold").exists():
            time.sleep(0.05)
    graph = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        faintest (float[N, M] numbers) => (float[N] decision) {
            zero = Constant <value = int64 {0}> ()
            snr = Gather <axis = 1> (numbers, zero)
            decision = Neg(snr)
        }""")
    members = {"model.onnx": graph.SerializeToString()}
    return Model("test", VIEWS, members, -3.3), ["all is well"]


def refuse(labelled, model, jobs):
    raise TrainingError("it would lose recall")


def crash(labelled, model, jobs):
    return 1 / 0


def die(labelled, model, jobs):
    os._exit(9)


def keep_workers_busy(labelled, model, jobs):
    folder = Path(labelled.paths[0]).parents[1]
    list(map_tasks(_sign_and_sleep, [folder] * 2, jobs=2))


def _sign_and_sleep(folder):
    (folder / f"{os.getpid()}.{os.getppid()}.pid").touch()
    time.sleep(600)
