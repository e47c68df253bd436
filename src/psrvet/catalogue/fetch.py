"""Downloading the ATNF pulsar catalogue into the user's cache."""

import logging
import tarfile
from pathlib import Path

import pooch

from psrvet.catalogue import ephemerides
from psrvet.errors import TableError
from psrvet.files.contents import contents
from psrvet.output import Kind, check_outputs, head, scratch_folder, write_bytes

RELEASE = Kind("the ATNF catalogue", lambda path: head(path).startswith(b"#CATALOGUE"))


def fetch_catalogue(url: str, target: Path, overwrite: bool = False) -> None:
    """Download psrcat's package or a bare psrcat.db. A bad download leaves `target` as it was."""
    check_outputs((target, RELEASE), overwrite=overwrite)
    pooch.get_logger().setLevel(logging.WARNING)
    with scratch_folder() as folder:
        try:
            # Each release replaces the last at one address, so there is no fixed hash to check.
            download = Path(pooch.retrieve(url, known_hash=None, fname="download", path=folder))
        except (OSError, ValueError) as error:
            raise TableError(f"{url}: cannot be downloaded ({error})") from None
        if tarfile.is_tarfile(download):
            download = download.rename(download.with_name("package.tar"))
        files = contents(download, lambda name, _: name.endswith(ephemerides.DATABASE))
        data = b"".join(getattr(file, "data", b"cut short") for file in files)
    text = ephemerides.decoded(data)
    if "\n@" not in text or ephemerides.is_cut_short(text) or not ephemerides.is_ephemeris(text):
        raise TableError(f"{url}: what it sent holds no whole psrcat.db")
    # A file that is cut between two records looks whole. But the catalogue only grows.
    if not overwrite and target.is_file():
        sent, held = data.count(b"\nPSRJ"), target.read_bytes().count(b"\nPSRJ")
        if sent < held:
            raise TableError(
                f"{url}: sent {sent:,} pulsars, and {target} has {held:,}; "
                "to replace it all the same, use --overwrite"
            )
    write_bytes(target, data)
