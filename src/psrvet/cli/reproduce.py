"""`psrvet reproduce`: one sub-command for each paper."""

import typer

from psrvet.cli import reproduce_guo, reproduce_lyon

app = typer.Typer(name="reproduce", help="Run a paper's experiments.", no_args_is_help=True)
app.add_typer(reproduce_guo.app)
app.add_typer(reproduce_lyon.app)
