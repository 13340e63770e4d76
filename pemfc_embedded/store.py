"""The model file: a ZIP of manifest.json and .npy arrays, with no pickle."""

import dataclasses
import hashlib
import io
import json
import types
import typing
import zipfile
from importlib import import_module
from typing import Any

import numpy as np

from pemfc_embedded.errors import PemfcError
from pemfc_embedded.files import PathLike, atomic_path
from pemfc_embedded.models.base import Model, require

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 64 * 2**20
KINDS = ("physics", "hybrid", "paper", "controller", "committee")
"""Kind `name` is the class `NameModel` in `models/name.py`."""


def save(model: Model, path: PathLike) -> None:
    """Write a model atomically. The same model gives the same bytes."""
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in _members(model).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def content_id(model: Model) -> str:
    """Sixteen hex digits that change with anything in the model."""
    return hashlib.sha256(_members(model)[MANIFEST]).hexdigest()[:16]


def load(path: PathLike) -> Any:
    """Read a model of any kind, checked well enough to hand to C."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PemfcError(
            f"Cannot read {path}: {error.strerror}. Give a model file from `pemfc fit`."
        ) from error
    except PemfcError as error:
        raise PemfcError(f"{path}: {error}") from error
    except Exception as error:  # zipfile, zlib, json and NumPy each fail in several ways of their own
        raise PemfcError(
            f"{path} is damaged or is not a model file ({error}). Restore it, or fit the model again."
        ) from error


def _members(model: Model) -> dict[str, bytes]:
    if getattr(model, "kind", None) not in KINDS:
        raise PemfcError(f"Expected a model from fit or load, not {type(model).__name__}.")
    arrays: dict[str, bytes] = {}
    body = _encode(model, "model", arrays)
    manifest = {"format": FORMAT_VERSION, "kind": model.kind, "model": body, "sha256": _checksum(body)}
    return {MANIFEST: json.dumps(manifest, indent=1, allow_nan=False).encode(), **arrays}


def _checksum(body: object) -> str:
    return hashlib.sha256(json.dumps(body).encode()).hexdigest()


def _encode(value: Any, place: str, arrays: dict[str, bytes]) -> object:
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        arrays[f"{place}.npy"] = buffer.getvalue()
        return {"file": f"{place}.npy", "sha256": hashlib.sha256(buffer.getvalue()).hexdigest()}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: _encode(getattr(value, name), f"{place}.{name}", arrays) for name in names}
    if isinstance(value, tuple):
        return [_encode(item, f"{place}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _read(archive: zipfile.ZipFile) -> Any:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise PemfcError(f"It unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB, the limit for a model.")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT_VERSION or manifest["kind"] not in KINDS:
        raise PemfcError(
            f"It holds a {manifest['kind']!r} model in format {manifest['format']}, and this release reads "
            f"format {FORMAT_VERSION}. Upgrade pemfc-embedded."
        )
    if manifest["sha256"] != _checksum(manifest["model"]):
        raise ValueError("the manifest fails its checksum")
    module = import_module(f"pemfc_embedded.models.{manifest['kind']}")
    return _decode(manifest["model"], getattr(module, f"{manifest['kind'].title()}Model"), archive)


def _decode(value: Any, hint: Any, archive: zipfile.ZipFile) -> Any:
    """Rebuild a value of the annotated type; each dataclass then checks its own fields."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):  # only `T | None` occurs
        return None if value is None else _decode(value, arguments[0], archive)
    if origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray":
        content = archive.read(value["file"])
        if hashlib.sha256(content).hexdigest() != value["sha256"]:
            raise ValueError(f"{value['file']} fails its checksum")
        return np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        hints = typing.get_type_hints(origin)
        return origin(**{name: _decode(item, hints[name], archive) for name, item in value.items()})
    if origin is tuple:
        return tuple(_decode(item, arguments[0], archive) for item in value)
    if origin is typing.Literal:
        require(value in arguments, f"{value!r} is not one of {arguments}")
    else:
        require(
            isinstance(value, int | float if origin is float else origin), f"{value!r} has the wrong type"
        )
    return value
