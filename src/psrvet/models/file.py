"""The model file: a zip of `model.json`, an ONNX graph and optional safetensors. No code."""

import json
import os
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from psrvet.errors import ModelError
from psrvet.models.model import GRAPH, INPUT_MODULES, Model
from psrvet.output import Kind, is_stream, replacing

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30

_DESCRIPTION = "model.json"
_WEIGHTS = Path(__file__).with_name("weights")
# Views of the user's own folds are kept beside a model. People share models, so never inside one.
_COMPANION = ".private"
_OWNER = "model_fingerprint"
_UNREADABLE = (
    OSError, EOFError, LookupError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error
)  # fmt: skip
_FIELDS: dict[str, Any] = {
    "method": str,
    "inputs": dict,
    "threshold": int | float,
    "seed": int | None,
    "training": dict,
    "figures": dict,
}


def builtin_models() -> list[str]:
    """Names of the models that come with the package."""
    return sorted(path.stem for path in _WEIGHTS.glob("*.psrvet"))


def load_model(
    model: str | os.PathLike[str] | Model | None = None, *, refine: bool = True
) -> Model:
    """Open a built-in model by name, or a model file. None is the default, `multiview`.

    Without `refine`, it takes each fold as it came.
    """
    if not refine:
        return load_model(model).without_refinement()
    if isinstance(model, Model):
        return model
    name = "multiview" if model is None else os.fspath(model)
    if name in builtin_models():
        return _builtin(name)
    if not Path(name).exists():
        raise ModelError(
            f"{name}: no such model file; the built-in models are {', '.join(builtin_models())}"
        )
    return _open(Path(name), name)


MODEL_FILE = Kind("a model", lambda path: _open(path, str(path)))


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model; equal models give equal bytes."""
    description = {"format_version": FORMAT_VERSION} | {k: getattr(model, k) for k in _FIELDS}
    members = {_DESCRIPTION: json.dumps(description, indent=1).encode(), **model.members}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            # Weights barely compress, and inflating them would slow every start.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_STORED)
    if model.private and not is_stream(path):
        arrays = {**model.private, _OWNER: np.array(model.fingerprint)}
        with replacing(f"{path}{_COMPANION}", private=True) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)


def load_companion(model: Model) -> dict[str, np.ndarray] | None:
    """The arrays beside an opened model; None if there are none of ours for this very model."""
    path = Path(model.name + _COMPANION)
    if not os.access(path, os.R_OK):
        return None
    try:
        with path.open("rb") as stream:
            arrays = dict(np.lib.npyio.NpzFile(stream))
        return arrays if str(arrays.pop(_OWNER)) == model.fingerprint else None
    except _UNREADABLE as error:
        raise ModelError(f"{path}: is damaged ({error}); delete it to go on without") from None


@cache
def _builtin(name: str) -> Model:
    return _open(_WEIGHTS / f"{name}.psrvet", name)


def _open(path: Path, name: str) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
            members = {member: archive.read(member) for member in archive.namelist()}
        description = json.loads(members.pop(_DESCRIPTION))
    except _UNREADABLE as error:
        raise ModelError(f"{name}: not a psrvet model file ({error})") from None
    _check(description, members, name)
    return Model(members=members, name=name, **{key: description.get(key) for key in _FIELDS})


def _check(description: Any, members: dict[str, bytes], name: str) -> None:
    version = description.get("format_version") if isinstance(description, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(f"{name}: written in model format {version}; upgrade psrvet to open it")
    if version != FORMAT_VERSION or GRAPH not in members:
        raise ModelError(f"{name}: not a psrvet model file (no format version or no graph)")
    for key, kind in _FIELDS.items():
        if not isinstance(description.get(key), kind):
            raise ModelError(f"{name}: {_DESCRIPTION} has no valid {key!r}")
    if not abs(description["threshold"]) < 1e300:
        raise ModelError(f"{name}: its threshold is not a finite number")
    if str(description["inputs"].get("kind")) not in INPUT_MODULES:
        raise ModelError(f"{name}: takes inputs of a kind that this psrvet does not know")
