"""A package's files against its list of SHA-256 digests."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from threading import Event

from pyspatial.errors import DataError, PyspatialError, reading
from pyspatial.findings import Finding, name_some
from pyspatial.io.json_file import read_json
from pyspatial.output import inside, list_files

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


def digest_findings(listing: Path, delivered: list[str], cancelled: Event) -> Iterator[Finding]:
    """`delivered` names the files that must have a digest."""
    root, expected = listing.parent, _read_digests(listing)
    expected.pop(listing.name, None)
    for name, digest in expected.items():
        try:
            if (found := _sha256(inside(root, name), cancelled)) != digest:
                yield Finding(
                    "bad-digest",
                    "error",
                    f"{root / name}: its SHA-256 begins {found[:12]}, and {listing.name} says {digest[:12]}. "
                    "It was changed or damaged: fetch it again.",
                )
        except PyspatialError as error:
            yield Finding.from_error(error)
    if unlisted := [name for name in list_files(root) if name not in expected and name != listing.name]:
        message = f"{listing}: has no digest for {name_some(unlisted)}, so those are not verified. Ask for a full list."
        yield Finding("no-digest", "error" if set(unlisted) & set(delivered) else "warning", message)


def _read_digests(listing: Path) -> dict[str, str]:
    """Names with their digests: a plain map, perhaps under `files`, or entries that have a `sha256`."""
    document = read_json(listing)
    entries = document.get("files", document) if isinstance(document, dict) else document
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        entries = {str(entry.get("path", entry.get("name"))): entry for entry in entries}
    digests = {}
    for name, entry in entries.items() if isinstance(entries, dict) else [("the document", None)]:
        text = entry.get("sha256") if isinstance(entry, dict) else entry
        if not (match := _DIGEST.fullmatch(str(text).strip().lower())):
            raise DataError(f"{listing}: expected a SHA-256 for {name}, got {text!r:.80}. Restore the list.", "schema")
        digests[name.replace("\\", "/").removeprefix("./")] = match[1]
    return digests


def _sha256(path: Path, cancelled: Event) -> str:
    digest, buffer = hashlib.sha256(), memoryview(bytearray(1 << 22))
    with reading(path, "a file"):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file")
        with path.open("rb", buffering=0) as file:
            while not cancelled.is_set() and (count := file.readinto(buffer)):
                digest.update(buffer[:count])
    return digest.hexdigest()
