"""File formats. `parse` turns the bytes of a fold in any of them into a `Candidate`."""

from psrvet.formats.reader import parse

__all__ = ["parse"]
