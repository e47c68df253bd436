"""Find candidate files and tar members, and map a function over them in workers.

A *location* is a path, or `beam.tar::dir/cand.ar` for a member of a tar archive.
"""

from psrvet.batch.discovery import find, scan
from psrvet.batch.locations import load
from psrvet.batch.mapping import map_candidates
from psrvet.batch.tasks import Batch

__all__ = ["Batch", "find", "load", "map_candidates", "scan"]
