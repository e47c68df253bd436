"""`psrvet plot`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from psrvet.cli.options import Jobs, Overwrite, Paths, Refine, choice, output_option
from psrvet.cli.printing import say

ImageType = Literal["png", "pdf", "svg", "jpg"]


def plot(
    paths: Paths,
    output: Annotated[
        Path,
        output_option(
            "FOLDER|FILE",
            "A folder for a plot of each candidate, or an image file: the plot of one "
            "candidate, or a contact sheet of several.",
        ),
    ] = Path(),
    kind: Annotated[ImageType, choice("Of the plots in a folder.", "--format")] = "png",
    refine: Refine = True,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the diagnostic plot of each candidate, and print the names of the images.

    Exit status: 0 all drawn, 1 some could not be read, 2 wrong usage or no candidates.
    """
    from psrvet.drawing.batches import plot_paths, write_plots
    from psrvet.drawing.facts import printable
    from psrvet.drawing.image_files import image_type, images_of
    from psrvet.files.discovery import find_all
    from psrvet.output import check_outputs

    is_image = not output.is_dir() and output.suffix[1:].isalpha()
    if is_image:
        image_type(output)
    locations = find_all(paths)
    images = [output] if is_image else plot_paths(locations, output, kind)
    # The folders of the others are made as they are needed.
    checked = [image for image in images if is_image or image.parent.is_dir()]
    plots = images_of("plot")
    check_outputs(*((image, plots) for image in checked), inputs=locations, overwrite=overwrite)
    outcomes = list(write_plots(locations, images, jobs, refine))
    for outcome in outcomes:
        if isinstance(outcome, Path):
            print(printable(str(outcome)))
        else:
            say(str(outcome))
    if not all(isinstance(outcome, Path) for outcome in outcomes):
        raise typer.Exit(1)
