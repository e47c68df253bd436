"""A table is a dataclass whose fields declare its columns. Every other form is derived from that.

@dataclass(frozen=True, eq=False, kw_only=True)
class Lines(Columnar):
    frequency: FloatArray = number(".9g", "Hz", "The centre of the line.")
"""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from pandas import DataFrame

PARQUET_MAGIC = b"PAR1"


class Column(NamedTuple):
    type: Literal["number", "integer", "flag", "text", "path"]
    meaning: str
    unit: str = ""
    spec: str = ".0f"
    """How a number is written, as `format` takes it."""
    blank: Any = np.nan
    """The value of an empty cell."""
    otherwise: str = ""
    """The column that stands in for this one in a table that lacks it."""

    @property
    def is_text(self) -> bool:
        return self.type in ("text", "path")


ADDED = Column("text", "Added by the user.", blank="")


def _declared(type: Any, meaning: str, **more: Any) -> Any:
    return field(default=None, metadata={"column": Column(type, meaning, **more)})


def number(spec: str, unit: str, meaning: str, *, otherwise: str = "") -> Any:
    return _declared("number", meaning, unit=unit, spec=spec, otherwise=otherwise)


integer = partial(_declared, "integer")
"""Held as floats, unless it is given a `blank` other than NaN."""
flag = partial(_declared, "flag", blank=False)
text = partial(_declared, "text", blank="")
file_name = partial(_declared, "path", blank="")


@dataclass(frozen=True, eq=False, kw_only=True)
class Columnar:
    """An array or a list of texts for each column. A column that is left out is blank.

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
        values, rows = vars(self), len(self)
        for name, column in self.declared.items():
            if values[name] is None:
                blanks = [""] * rows if column.is_text else np.full(rows, column.blank)
                values[name] = values.get(column.otherwise, blanks)

    def __len__(self) -> int:
        given = (getattr(self, name) for name in self.declared)
        return next((len(values) for values in given if values is not None), 0)

    def written(self, name: str) -> Any:
        """The values that a file gets."""
        return self.added[name] if name in self.added else getattr(self, name)

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, in this order."""
        own = {name: taken(values, rows) for name, values in vars(self).items() if name != "added"}
        added = {name: taken(values, rows) for name, values in self.added.items()}
        return type(self)(**own, added=added)

    def to_pandas(self) -> "DataFrame":
        """The same rows, with the columns of the CSV file but `base`."""
        return data_frame({name: getattr(self, name) for name in self.columns if name != "base"})


def taken(column: Any, rows: np.ndarray | slice) -> Any:
    if isinstance(column, np.ndarray) or isinstance(rows, slice):
        return column[rows]
    return [column[row] for row in rows.tolist()]


def data_frame(data: Any, index: Any = None) -> "DataFrame":
    try:
        from pandas import DataFrame
    except ModuleNotFoundError:
        raise ModuleNotFoundError("to_pandas needs pandas: pip install pandas") from None
    return DataFrame(data, index)
