"""Small JSON files that carry a format version and are never seen half written."""

import hashlib
import json
import os
import threading
from pathlib import Path
from typing import Any

from seatrial.model.errors import UsageError


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a full disk names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def store(path: Path, version: int, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": version, **content}, indent=1) + "\n")


def restore(path: Path, version: int) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        found = int(content.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path} is damaged, or was not written by seatrial. Move it away.") from None
    refuse_newer(path, found, version)
    return content


def refuse_newer(what: object, found: int, known: int) -> None:
    if found > known:
        raise UsageError(f"{what} has format version {found}; this seatrial reads up to {known}. Upgrade seatrial.")


def fingerprint(*parts: object) -> str:
    """A short hash. A path stands for the content of its file or tree."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            for file in sorted(part.rglob("*")) if part.is_dir() else [part]:
                if file.is_file() and not {"__pycache__", ".git"} & set(file.relative_to(part).parts):
                    digest.update(f"{file.relative_to(part)}\0".encode() + file.read_bytes())
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:12]
