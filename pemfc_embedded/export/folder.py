"""Put an export's files in a folder that may hold the user's own: all of them or none, and nothing lost."""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from pemfc_embedded.errors import PemfcError

SECOND_CHOICES = {"README.md": "{name}_README.md", "CMakeLists.txt": "{name}.cmake"}
"""Where ours goes when the folder has another file of that name."""


def manifest_path(name: str) -> str:
    return f"verify/{name}.json"


def checksum(content: bytes) -> str:
    """Blind to line ends, which version control may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def read_manifest(path: Path) -> dict:
    try:
        manifest = json.loads(path.read_bytes())
        if all(isinstance(manifest[key], dict) for key in ("options", "files")):
            return manifest
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise PemfcError(f"{path} is damaged, or is not the record of an export. Remove it and export again.")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def install(
    folder: Path, name: str, files: Mapping[str, bytes], record: Mapping[str, object]
) -> tuple[list[str], list[str]]:
    """Write `files` and a manifest that holds `record`. Return the paths written, and notes for the user."""
    if folder.exists() and not folder.is_dir():
        raise PemfcError(f"{folder} is a file, and a C export is a folder. Give the name of a folder.")
    manifest = folder / manifest_path(name)
    try:
        earlier = read_manifest(manifest)["files"] if manifest.exists() else {}
        files, set_aside, notes = _make_room(folder, name, files, earlier)
        checksums = {path: checksum(content) for path, content in files.items()}
        files[manifest_path(name)] = (json.dumps({**record, "files": checksums}, indent=1) + "\n").encode()
        _commit(folder.resolve(), files, set_aside)
        for path in (folder / f"{name}_runtime").iterdir():
            relative = path.relative_to(folder).as_posix()
            if (
                relative not in files
                and path.is_file()
                and checksum(path.read_bytes()) == earlier.get(relative)
            ):
                path.unlink()
    except OSError as error:
        raise PemfcError(f"Cannot write {folder}: {error.strerror or error}.") from error
    return list(files), notes


def _make_room(
    folder: Path, name: str, files: Mapping[str, bytes], earlier: Mapping[str, str]
) -> tuple[dict[str, bytes], dict[str, str], list[str]]:
    """Choose each file's path, and a new one for each earlier file of ours that the user has edited."""

    def is_free(path: str, content: bytes) -> bool:
        there = folder / path
        return not there.exists() or (
            there.is_file() and checksum(there.read_bytes()) in (checksum(content), earlier.get(path))
        )

    placed, set_aside, notes = {}, {}, []
    for wanted, content in files.items():
        path = wanted
        if wanted in SECOND_CHOICES and not is_free(wanted, content):
            path = SECOND_CHOICES[wanted].format(name=name)
            notes.append(f"{wanted} is left as it was; this export's is {path}.")
        if not is_free(path, content):
            if path not in earlier or not (folder / path).is_file():
                raise PemfcError(
                    f"{folder / path} exists and is not from an earlier export. "
                    "Move it, or choose another folder or --name."
                )
            candidates = (f"{path}.edited{count or ''}" for count in itertools.count())
            set_aside[path] = next(other for other in candidates if not (folder / other).exists())
            notes.append(f"{path} had been edited; that version is now {set_aside[path]}.")
        placed[path] = content
    return placed, set_aside, notes


def _commit(folder: Path, files: Mapping[str, bytes], set_aside: Mapping[str, str]) -> None:
    """Write everything beside its place first. Only renames follow, and a failure undoes them."""
    is_new = not folder.exists()
    draft = (folder.parent if is_new else folder) / f".pemfc-{os.urandom(6).hex()}"
    try:
        write_files(draft, files)
        if is_new:
            draft.rename(folder)
            return
        with ExitStack() as undo:
            for path in files:
                target = folder / path
                if not target.parent.exists():
                    target.parent.mkdir()
                    undo.callback(target.parent.rmdir)
                if target.exists():
                    old = folder / set_aside[path] if path in set_aside else draft / f"{path}.old"
                    target.rename(old)
                    undo.callback(old.rename, target)
                (draft / path).rename(target)
                undo.callback(target.unlink)
            undo.pop_all()
    finally:
        shutil.rmtree(draft, ignore_errors=True)
