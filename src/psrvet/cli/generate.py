"""`psrvet generate`: plots drawn by a trained GAN."""

from pathlib import Path
from typing import Annotated

from psrvet.cli.options import Overwrite, Seed, option, output_option


def generate(
    model: Annotated[str, option("NAME|FILE", "A dcgan-svm or cgan-svm model.")] = "dcgan-svm",
    output: Annotated[Path, output_option("DIR", "A new or empty folder.", file_okay=False)] = Path(
        "generated"
    ),
    count: Annotated[
        int, option("N", "Plots of each kind.", "--count", "-n", min=1, max=100_000)
    ] = 64,
    real: Annotated[
        str | None,
        option(
            "LABELS",
            "Put pulsars of this labelled set on the sheet.",
            show_default="pulsars that the model was trained on",
        ),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write plots made by a model's generator, and a sheet of them beside real ones."""
    from psrvet.models import load_model
    from psrvet.training.images.generation import write_generated

    write_generated(load_model(model), output, count, seed, real, overwrite)
    print(f"Wrote {count} plots of each kind to {output}; see {output / 'sheet.png'}")
