"""Downloading the ATNF pulsar catalogue into the user's cache."""

import logging
from dataclasses import replace
from pathlib import Path

import pooch

from psrvet.catalogue import ephemerides
from psrvet.catalogue.reading import Catalogue, read_catalogue
from psrvet.errors import TableError
from psrvet.output import Kind, check_outputs, head, scratch_folder, write_bytes

RELEASE = Kind("the ATNF catalogue", lambda path: head(path).startswith(b"#CATALOGUE"))


def fetch_catalogue(url: str, target: Path, overwrite: bool = False) -> Catalogue:
    """Download psrcat's package or a bare psrcat.db. A bad download leaves `target` as it was."""
    check_outputs((target, RELEASE), overwrite=overwrite)
    pooch.get_logger().setLevel(logging.WARNING)
    with scratch_folder() as folder:
        try:
            # Each release replaces the last at one address, so there is no fixed hash to check.
            download = Path(pooch.retrieve(url, known_hash=None, fname="download", path=folder))
        except (OSError, ValueError) as error:
            raise TableError(f"{url}: cannot be downloaded ({error})") from None
        try:
            data = _database(download)
            download.write_bytes(data)
            catalogue = read_catalogue(download)
        except TableError:
            raise TableError(f"{url}: what it sent holds no whole psrcat.db") from None
    # A file that is cut between two records looks whole. But the catalogue only grows.
    if not overwrite and target.is_file():
        sent, held = _pulsars(data), _pulsars(ephemerides.file_bytes(target))
        if sent < held:
            raise TableError(
                f"{url}: sent {sent:,} pulsars, and {target} has {held:,}; "
                "to replace it all the same, use --overwrite"
            )
    write_bytes(target, data)
    warnings = [text.replace(str(download), str(target)) for text in catalogue.warnings]
    return replace(catalogue, warnings=warnings, files=[target.name])


def _database(download: Path) -> bytes:
    if ephemerides.is_archive(download):
        members = {Path(name).name: data for name, data in ephemerides.archive_members(download)}
        data = members.get(ephemerides.DATABASE, b"")
    else:
        data = ephemerides.file_bytes(download)
    text = ephemerides.decoded(data)
    if not (ephemerides.is_ephemeris(text) and ephemerides.ends_a_record(text)):
        raise TableError(f"{download}: not a whole psrcat.db")
    return data


def _pulsars(data: bytes) -> int:
    return sum(1 for _ in ephemerides.ephemeris_records(ephemerides.decoded(data)))
