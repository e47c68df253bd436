"""File formats. `read` and `parse` turn a fold in any of them into a `Candidate`."""

from psrvet.formats.reader import parse, read

__all__ = ["parse", "read"]
