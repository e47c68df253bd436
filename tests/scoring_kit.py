"""Small folds, archives and a transparent model, for the tests of the scoring path."""

import csv
import io
import subprocess
import sys
import tarfile
import time

import numpy as np
from onnx import TensorProto, helper

from psrvet import Candidate, Model
from psrvet.folds.views import SETTINGS
from psrvet.formats.npz import write_npz
from psrvet.models import save_model


def fold(brightness=0.0, seed=0, **header):
    """Noise, with a straight pulse whose S/N is about 14 times `brightness`."""
    rng = np.random.default_rng(seed)
    phase = np.arange(32) / 32
    cube = rng.normal(size=(8, 8, 32)) + brightness * np.exp(-0.5 * ((phase - 0.5) / 0.06) ** 2)
    header = {"period": rng.uniform(0.1, 1), "dm": 80.0, "tobs": 600.0} | header
    freqs = np.linspace(1200, 1500, 8)
    return Candidate(subints=cube.sum(1), subbands=cube.sum(0), freqs=freqs, **header)


def write_fold(path, brightness=0.0, seed=0, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_npz(fold(brightness, seed, **header), path)
    return path


def write_beam(folder, count):
    """Folds that grow brighter with their number."""
    return [write_fold(folder / f"c{n:03}.npz", 0.5 + n, seed=n) for n in range(count)]


def link_many(folder, files, count):
    folder.mkdir(exist_ok=True)
    for n in range(count):
        (folder / f"link{n:05}.npz").symlink_to(files[n % len(files)].resolve())
    return folder


def write_tar(path, members, mode="w"):
    """`members` maps names to files or bytes."""
    with tarfile.open(path, mode) as tar:
        for name, content in members.items():
            data = content if isinstance(content, bytes) else content.read_bytes()
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return path


def first_number_model(path, threshold=2.8, inputs=SETTINGS, name="numbers"):
    """A model whose decision is its first input number: for views, arcsinh of the S/N."""
    graph = helper.make_graph(
        [helper.make_node("Gather", [name, "zero"], ["decision"], axis=1)],
        "first_number",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])],
        [helper.make_tensor_value_info("decision", TensorProto.FLOAT, [None])],
        [helper.make_tensor("zero", TensorProto.INT64, [], [0])],
    )
    onnx = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    members = {"model.onnx": onnx.SerializeToString()}
    save_model(Model("test", dict(inputs), members, threshold), path)
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def start(*arguments, **options):
    """`psrvet ARGUMENTS...` as a process of its own."""
    command = [sys.executable, "-m", "psrvet", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
