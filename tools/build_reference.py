"""Write the manual's reference pages from the code: commands, columns and Python.

python tools/build_reference.py
"""

import inspect
from pathlib import Path

from typer.main import get_command

import psrvet
from psrvet.cli import COMMAND_GROUPS, build_app
from psrvet.labels.exporting import LabelExport
from psrvet.tables.followups import Confirmations, Shortlist
from psrvet.tables.picked import Picked, Searched
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Members, Signals

REFERENCE = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Made from the code by tools/build_reference.py. -->"
TABLES = {
    "The fold table": (Ranked, "`score` and `merge` write a row for each fold, best first."),
    "The signal table": (Signals, "`sift` writes a row for each signal, in the order to look."),
    "Members": (Members, "`sift --members` writes a row for each fold of each signal."),
    "Picked folds": (Picked, "`picked.csv` has a row for each fold to make, best first."),
    "Search detections": (Searched, "`searched.csv` has what the search saw of each signal."),
    "The shortlist": (Shortlist, "`shortlist.csv` has a row for each signal to follow up."),
    "Confirmations": (Confirmations, "`confirm` writes a row for each fold."),
    "The label export": (LabelExport, "`review --export` writes a row for each person's label."),
}
# An option of this many commands is described once, at the top.
COMMON_FROM = 3


def commands_page():
    root = get_command(build_app())
    groups = {
        title: [leaf for name in names for leaf in _leaves(root.commands[name], f"psrvet {name}")]
        for title, names in COMMAND_GROUPS.items()
    }
    # Commands such as `train nn` and `train svm` share their options, and are listed as one.
    sections = {title: _by_options(leaves) for title, leaves in groups.items()}
    rows = [row for section in sections.values() for options in section for row in options]
    common = dict.fromkeys(row for row in rows if rows.count(row) >= COMMON_FROM)
    common = [row for row in common if row[0].startswith("--") and "--output" not in row[0]]
    parts = ["# Commands", NOTICE, "## Common options", _table(("option", "meaning"), common)]
    for title, section in sections.items():
        parts.append(f"## {title}")
        for options, leaves in section.items():
            parts += _command_section(leaves, options, common)
    return parts


def _leaves(command, name):
    """(name, command) of the command, or of each of its sub-commands."""
    if not hasattr(command, "commands"):
        return [(name, command)]
    return [(f"{name} {word}", sub) for word, sub in command.commands.items()]


def _by_options(leaves):
    section = {}
    for name, command in leaves:
        options = tuple(_option_row(option) for option in command.params if not option.hidden)
        section.setdefault(options, []).append((name, command))
    return section


def _option_row(option):
    value = option.metavar or "|".join(getattr(option.type, "choices", ()))
    if option.param_type_name == "argument":
        return value or option.name.upper(), option.help or ""
    spelling = ", ".join(option.opts + option.secondary_opts)
    if not option.is_flag:
        spelling += f" {value or option.type.name.split()[0].upper()}"
    default = option.show_default if isinstance(option.show_default, str) else None
    if option.show_default is True and not option.is_flag:
        default = option.default
    return spelling, (option.help or "") + (f" Default: {default}." if default else "")


def _command_section(leaves, options, common):
    names = [name for name, _ in leaves]
    parts = ["### " + ", ".join([names[0], *(name.split()[-1] for name in names[1:])])]
    if len(leaves) == 1:
        parts.append(inspect.cleandoc(leaves[0][1].help))
    else:
        parts.append("\n".join(f"- `{name}`: {command.help}" for name, command in leaves))
    if own := [row for row in options if row not in common]:
        parts.append(_table(("argument", "meaning"), own))
    if shared := [f"`{row[0].split()[0].rstrip(',')}`" for row in options if row in common]:
        parts.append(f"It also takes {', '.join(shared)}.")
    return parts


def columns_page():
    parts = ["# Columns", NOTICE, "A cell is empty where its value is not known."]
    described = set()
    for title, (table, purpose) in TABLES.items():
        columns = [(name, column.unit, column.meaning) for name, column in table.columns.items()]
        own = [row for row in columns if row not in described]
        parts += [f"## {title}", purpose, _table(("column", "unit", "meaning"), own)]
        if shared := [f"`{row[0]}`" for row in columns if row in described]:
            parts.append(f"It also has these columns, as above: {', '.join(shared)}.")
        described.update(own)
    return parts


def python_page():
    parts = ["# Python", NOTICE, inspect.getdoc(psrvet)]
    for name in psrvet.__all__:
        thing = getattr(psrvet, name)
        parts.append(f"## psrvet.{name}")
        if inspect.isfunction(thing):
            parts.append(f"`{name}{_bare_signature(thing)}`")
        parts.append(inspect.getdoc(thing))
    return parts


def _bare_signature(function):
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(
            annotation=parameter.empty,
            default=_Spelled(parameter.default.__name__)
            if inspect.isroutine(parameter.default)
            else parameter.default,
        )
        for parameter in signature.parameters.values()
    ]
    return signature.replace(parameters=parameters, return_annotation=signature.empty)


class _Spelled(str):
    """A default that prints as its name, and not as an address in memory."""

    __repr__ = str.__str__


def _table(header, rows):
    lines = [header, ["---"] * len(header), *([f"`{first}`", *rest] for first, *rest in rows)]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"|{'|'.join(line)}|" for line in cells)


def pages():
    """The text of each page, by its path."""
    made = {"commands": commands_page(), "columns": columns_page(), "python": python_page()}
    return {REFERENCE / f"{name}.md": "\n\n".join(parts) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
