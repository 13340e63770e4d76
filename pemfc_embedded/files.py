"""Atomic writes: a failure or an interrupt leaves what was there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pemfc_embedded.errors import PemfcError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write, with the same suffix; it replaces `path` when the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise PemfcError(f"{path} is not a regular file. Give the name of a file to write.")
    draft = target.with_name(f".pemfc-{os.urandom(6).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            if target.exists():
                draft.chmod(target.stat().st_mode | 0o200)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = "a part of its path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PemfcError(f"Cannot write {path}: {cause or error}. Mend that, or write elsewhere.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Running out of room in it is the user's to mend, like any other failed write."""
    try:
        with tempfile.TemporaryDirectory(prefix="pemfc-") as name:
            yield Path(name)
    except OSError as error:
        raise PemfcError(
            f"Cannot write temporary files: {error.strerror or error}. Make room, or name a folder in TMPDIR."
        ) from error


def refuse_overwrite(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Stop a command from writing over a file that it reads."""
    if output is None or not Path(output).exists():
        return
    for source in inputs:
        if source is not None and Path(source).exists() and Path(output).samefile(source):
            raise PemfcError(f"{output} is also an input of this command. Choose another output file.")
