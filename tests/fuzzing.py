"""Damage generated folds and model files, and report whatever is not a result or our own error.

    python tests/fuzzing.py folds|models [--count N] [--seed N] [--keep FOLDER]

It runs under a 2 GB cap, with warnings as errors. Every fold that is read is also scored.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import faulthandler
import gzip
import io
import json
import math
import random
import re
import resource
import struct
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import fold_files
import numpy as np

import psrvet
from psrvet.errors import ModelError, ReadError
from psrvet.formats import parse
from psrvet.models import save_model

MEMORY_CAP = 2 << 30
MAX_CPU_SECONDS = 5
INTEGERS = [0, 1, 2, 3, -1, 255, 4096, 65535, 65536, 1 << 20, 2**31 - 1, -(2**31)]
FLOATS = [0.0, -1.0, 1.0, 1e-44, 1e-20, 1e20, 3e38, -3e38, math.inf, -math.inf, math.nan]
DOUBLES = [*FLOATS, 5e-324, 1e-300, 1e-160, 1e160, 1e300, -1.7e308]
WORDS = [b"0", b"1", b"-1", b"", b"*", b"NaN", b"1e300", b"1e-300", b"1e999", b"65536", b"9" * 19]
JSON_VALUES = [None, True, -1, 0, 1, 10**6, 10**400, 1e300, math.nan, "", "x", [], [[]], {}]


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4, 16])):
        # Headers decide the most, so the start is hit most often.
        at = rng.randrange(min(len(data), rng.choice([64, 400, 1400, len(data), len(data)])) or 1)
        match rng.randrange(10):
            case 0 | 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2 | 3 | 4 | 5:
                code, values = rng.choice([("i", INTEGERS), ("f", FLOATS), ("d", DOUBLES)])
                field = struct.pack(rng.choice("<>") + code, rng.choice(values))
                at -= at % rng.choice([1, 4, 8])
                data[at : at + len(field)] = field
            case 6:
                end = rng.choice([len(data), at + 1, at + 80, at + 2880])
                data[at:end] = rng.choice([b"", data[at:end] * 2, bytes(end - at)])
            case _:
                numbers = list(re.finditer(rb"(?<=[ >'\"(])-?\d[\d.e-]*(?=[\s<'\",)A-Z])", data))
                if numbers:
                    start, end = rng.choice(numbers).span()
                    word = rng.choice(WORDS)
                    # FITS cards have fixed columns, which must stay put for the file to get far.
                    if data.startswith(b"SIMPLE"):
                        start = min(start, max(end - len(word), 0))
                        word = word.rjust(end - start)
                    data[start:end] = word
    return bytes(data)


def damage_json(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.85:
        key = rng.choice(list(value))
        rest = {name: item for name, item in value.items() if name != key}
        return rest if rng.random() < 0.1 else rest | {key: damage_json(value[key], rng)}
    return rng.choice(JSON_VALUES)


def damage_member(data, rng):
    """Inside a zip, with the checksum made good."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice(list(members))
    if name.endswith(".json") and rng.random() < 0.8:
        members[name] = json.dumps(damage_json(json.loads(members[name]), rng))
    else:
        members[name] = damage(members[name], rng)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def damage_file(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.7:
        return damage_member(data, rng)
    if data.startswith(b"{") and rng.random() < 0.5:
        return json.dumps(damage_json(json.loads(data), rng)).encode()
    return damage(gzip.compress(data, 1, mtime=0) if rng.random() < 0.05 else data, rng)


def assert_scored(model, candidate):
    assessment = model.assess([candidate])
    assert 0 <= assessment.score[0] <= 1 and np.isfinite(assessment.snr[0]), assessment


def fold_trials(model):
    def trial(data, rng):
        recipe = model.recipe or rng.choice([None] * 8 + ["htru2", "featurelab"])
        candidate = parse(data, "fuzzed", recipe=recipe)
        for vector in candidate.recipe_vectors.get(recipe, ()):
            assert np.isfinite(vector).all()
        assert_scored(model, candidate)

    fine = fold_files.timer(fold_files.dispersed_cube(1, 32, 512)[:, None])
    return [*(make() for make in fold_files.EVERY_KIND.values()), fine], trial, ReadError


def model_trials(model, folder):
    path = Path(folder) / "fuzzed.psrvet"
    candidate = parse(fold_files.phcx(), "fold", recipe=model.recipe)

    def trial(data, rng):
        path.write_bytes(data)
        assert_scored(psrvet.load_model(path), candidate)

    save_model(model, path)
    return [path.read_bytes()], trial, ModelError


def run(originals, trial, our_error, options):
    outcomes, faults = Counter(), {}
    for index in range(options.count):
        rng = random.Random(f"{options.seed}/{index}")
        data = damage_file(originals[index % len(originals)], rng)
        start = time.process_time()
        faulthandler.dump_traceback_later(20 * MAX_CPU_SECONDS, exit=True)
        try:
            try:
                trial(data, rng)
                outcomes["scored"] += 1
            except our_error:
                outcomes["refused"] += 1
            assert time.process_time() - start < MAX_CPU_SECONDS, "too slow"
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            faults.setdefault((frame.filename, frame.lineno), (index, traceback.format_exc(-3)))
            outcomes["faults"] += 1
            if options.keep:
                (options.keep / f"input-{options.seed}-{index}").write_bytes(data)
    faulthandler.cancel_dump_traceback_later()
    for index, trace in faults.values():
        print(f"input {index} of seed {options.seed}:\n{trace}")
    print(json.dumps(outcomes))
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["folds", "models"])
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", help="the model that scores the folds, or that is damaged")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs that fail")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    model = psrvet.load_model(options.model)
    with tempfile.TemporaryDirectory() as folder:
        trials = fold_trials(model) if options.target == "folds" else model_trials(model, folder)
        warnings.simplefilter("error")
        raise SystemExit(run(*trials, options))


if __name__ == "__main__":
    main()
