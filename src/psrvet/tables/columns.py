"""A table is a dataclass whose fields declare its columns. Every other form is derived from that.

@dataclass(frozen=True, eq=False, kw_only=True)
class Lines(Columnar):
    frequency: FloatArray = number(".9g", "Hz", "The centre of the line.")
"""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from psrvet.tables.cells import LazyTexts, number_cells, path_cell, quoted, taken, text_cells
from psrvet.tables.frames import data_frame

if TYPE_CHECKING:
    from pandas import DataFrame

PARQUET_MAGIC = b"PAR1"


class Type(StrEnum):
    NUMBER = "number"
    INTEGER = "integer"
    FLAG = "flag"
    TEXT = "text"
    PATH = "path"


class Column(NamedTuple):
    type: Type
    meaning: str
    unit: str = ""
    spec: str = ""
    """How a number is written, as `format` takes it."""
    blank: Any = np.nan
    """The value of an empty cell."""

    @property
    def is_text(self) -> bool:
        return self.type in (Type.TEXT, Type.PATH)

    @property
    def parquet_type(self) -> str:
        return "VARCHAR" if self.is_text else "DOUBLE" if self.type == Type.NUMBER else "INTEGER"

    def blanks(self, rows: int) -> Any:
        return LazyTexts.repeating("", rows) if self.is_text else np.full(rows, self.blank)

    def cells(self, values: Any) -> list[str]:
        """As they stand in a CSV file."""
        if self.is_text:
            texts = list(map(path_cell, values)) if self.type == Type.PATH else text_cells(values)
            return quoted(texts)
        if self.type == Type.INTEGER:
            values = np.where(values == self.blank, np.nan, values)
        return number_cells(np.asarray(values, float), self.spec)


def number(spec: str, unit: str, meaning: str) -> Any:
    return _declared(Column(Type.NUMBER, meaning, unit, spec))


def integer(meaning: str, *, blank: float = np.nan) -> Any:
    """Held as floats where an empty cell is NaN."""
    return _declared(Column(Type.INTEGER, meaning, spec=".0f", blank=blank))


def flag(meaning: str) -> Any:
    return _declared(Column(Type.FLAG, meaning, spec=".0f", blank=False))


def text(meaning: str) -> Any:
    return _declared(Column(Type.TEXT, meaning, blank=""))


def file_name(meaning: str) -> Any:
    return _declared(Column(Type.PATH, meaning, blank=""))


def _declared(column: Column) -> Any:
    return field(default=None, metadata={"column": column})


_USERS_COLUMN = Column(Type.TEXT, "Added by the user.", blank="")


@dataclass(frozen=True, eq=False, kw_only=True)
class Columnar:
    """An array or a sequence of texts for each column. A column that is left out is blank.

    In a file, the columns named as `first` lead, and those named as `without` are not written.
    """

    added: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns of the user's own, by name."""

    declared: ClassVar[dict[str, Column]] = {}
    columns: ClassVar[dict[str, Column]] = {}
    """Those of its file, in their order."""

    def __init_subclass__(cls, first: Sequence[str] = (), without: Sequence[str] = ()) -> None:
        cls.declared = cls.declared | {
            name: value.metadata["column"]
            for name, value in vars(cls).items()
            if isinstance(value, Field) and "column" in value.metadata
        }
        names = [name for name in (*first, *cls.declared) if name not in without]
        cls.columns = {name: cls.declared[name] for name in names}

    def __post_init__(self) -> None:
        rows = len(self)
        for name, column in self.declared.items():
            if getattr(self, name) is None:
                vars(self)[name] = column.blanks(rows)

    def __len__(self) -> int:
        given = (getattr(self, name) for name in self.declared)
        return next((len(values) for values in given if values is not None), 0)

    @property
    def layout(self) -> dict[str, Column]:
        """Its own columns, and then the user's."""
        return self.columns | dict.fromkeys(self.added, _USERS_COLUMN)

    def written(self, name: str, rows: slice) -> Any:
        """The values that a file gets."""
        return (self.added[name] if name in self.added else getattr(self, name))[rows]

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, in this order."""
        own = {name: taken(values, rows) for name, values in vars(self).items() if name != "added"}
        added = {name: taken(values, rows) for name, values in self.added.items()}
        return type(self)(**own, added=added)

    def to_pandas(self) -> "DataFrame":
        """The same rows, with the columns of the CSV file but `base`."""
        return data_frame({name: getattr(self, name)[:] for name in self.columns if name != "base"})
