"""`psrvet train`: one sub-command for each method."""

import typer

from psrvet.cli import train_features, train_images, train_multiview

app = typer.Typer(name="train", help="Train a model on your labels.", no_args_is_help=True)
for _family in (train_multiview, train_images, train_features):
    app.add_typer(_family.app)
