"""The generators that a model file carries, and the plots that `psrvet generate` makes of them."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from psrvet.drawing.sample_sheets import SHEET_PLOTS, picture_of, write_sheet
from psrvet.errors import ModelError, UsageError
from psrvet.folds.panels import PLAIN_REVISION, PLOTS, plots_of
from psrvet.models import Model
from psrvet.models.file import load_companion
from psrvet.output import check_empty, make_folder, replacing
from psrvet.simulate import simulate
from psrvet.training.checkpoint import weights_of, weights_under
from psrvet.training.images.data import PlotSet, load_plots
from psrvet.training.images.gan import generate
from psrvet.training.images.nets import CONDITIONS, LATENT_SIZE, Generator

GENERATORS = "generators.safetensors"
_SHARED = "conditional"


def pack_generators(generators: Mapping[str, Generator]) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    for plot, generator in generators.items():
        tensors |= weights_of(generator, f"{_SHARED if generator.conditions else plot}/")
    # Half precision is finer than the plots that they draw, and they are most of the file.
    return save({name: t.half() if t.ndim > 1 else t for name, t in tensors.items()})


def unpack_generators(model: Model) -> tuple[dict[str, Generator], dict[str, np.ndarray] | None]:
    """By plot: the generators, and the training pulsars if they are at hand."""
    if GENERATORS not in model.members:
        raise ModelError(
            f"{model.name}: a {model.method} model has no generator; use dcgan-svm or cgan-svm"
        )
    try:
        tensors = load(model.members[GENERATORS])
        size, plots = model.inputs["size"], model.training["plots"]
        generators = {plot: _generator(tensors, plot, size) for plot in PLOTS if plot in plots}
        # Models of psrvet 0.1.0 hold their examples themselves.
        examples = {plot: t.numpy() for plot, t in weights_under("examples", tensors).items()}
    except (SafetensorError, LookupError, ValueError, RuntimeError, ArithmeticError) as error:
        raise ModelError(f"{model.name}: its generator is damaged ({error})") from None
    return generators, examples or load_companion(model)


def first_pulsars(data: PlotSet, size: int, rows: np.ndarray) -> dict[str, np.ndarray]:
    """By plot, as many of the rows' pulsars as fill a sheet."""
    pulsars = {plot: data.classes(plot, size, rows)[1] for plot in PLOTS}
    return {plot: found.stack[found.rows[:SHEET_PLOTS]] for plot, found in pulsars.items()}


def write_generated(
    model: Model,
    folder: Path,
    count: int,
    seed: int = 0,
    real: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write each plot as a picture, all of them as `plots.npz`, and `sheet.png`.

    The sheet's real plots are pulsars of the labelled set `real`, or else of the model's training.
    Away from its companion file a model has none, and simulated ones are shown.
    """
    check_empty(folder, overwrite)
    generators, shown = unpack_generators(model)
    size, plain = model.inputs["size"], model.inputs["revision"] == PLAIN_REVISION
    source = "Training"
    if real is not None:
        data = load_plots(real, [size], plain=plain)
        if 1 not in data.labels:
            raise UsageError(f"{real}: holds no pulsar to put on the sheet")
        source, shown = "Labelled", first_pulsars(data, size, data.labelled)
    elif shown is None:
        pulsars = [one.candidate for one in simulate(SHEET_PLOTS, seed=seed, pulsar_fraction=1)]
        source, shown = "Simulated", plots_of(pulsars, size, plain)
    stacks = {
        plot: generate(generator, count, CONDITIONS[plot], seed)
        for plot, generator in generators.items()
    }
    make_folder(folder)
    for plot, stack in stacks.items():
        for index, generated in enumerate(stack):
            with replacing(folder / f"{plot}_{index:05}.png") as scratch:
                picture_of(generated).save(scratch, "PNG")
    with replacing(folder / "plots.npz") as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **stacks)
    samples = [(stacks[plot], shown[plot]) for plot in stacks]
    titles = [PLOTS[plot] for plot in stacks]
    write_sheet(folder / "sheet.png", samples, titles, source, private=source == "Training")


def _generator(tensors: dict[str, torch.Tensor], plot: str, size: int) -> Generator:
    weights = weights_under(plot, tensors) or weights_under(_SHARED, tensors)
    # The shapes come from the weights, so a false description cannot ask for a huge net.
    width = len(weights["layers.0.weight"]) // 16
    with torch.device("meta"):
        generator = Generator(size, width, weights["project.weight"].shape[1] - LATENT_SIZE)
    generator.load_state_dict(weights, assign=True)
    return generator.float()
