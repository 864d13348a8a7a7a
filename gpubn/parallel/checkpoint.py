"""The state of a job as of its last finished step, in memory and optionally on disk.

A job keeps named records of arrays, which are equal on all ranks and never changed in place. So rank 0 can save at
any moment, without the others, and any number of ranks on any device can resume.
"""

import json
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpubn.arrays import Array
from gpubn.errors import InputError
from gpubn.files import PARTIAL, PathLike, make_folder, replacing

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.npz"

Record = dict[str, Array]


class Checkpoint:
    """Without a folder it remembers nothing."""

    def __init__(self, folder: PathLike | None = None, interval: float = 0.0, writes: bool = True) -> None:
        self.path = None if folder is None else Path(folder) / FILE_NAME
        self.records: dict[str, Mapping[str, Array | list[Array]]] = {}
        self._interval, self._writes = interval, writes
        self._identity: dict[str, Any] | None = None
        self._saved_at = time.monotonic()

    def prepare(self) -> None:
        if self.path and self._writes:
            make_folder(self.path.parent)
            for left_by_a_kill in self.path.parent.glob(f"{PARTIAL}*.npz"):
                left_by_a_kill.unlink()

    def load(self, identity: dict[str, Any]) -> dict[str, Record]:
        """Read the saved records, if any. `identity` holds the data's digest and all settings that shape the result."""
        records: dict[str, Record] = {}
        if self.path and self.path.exists():
            restart = f"Delete {self.path} to start again, or name another folder."
            try:
                with self.path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                    header = json.loads(stored["header"].item())
                    if header["format"] > FORMAT_VERSION:
                        raise InputError(f"{self.path} was written by a newer gpubn. Upgrade gpubn. Or: {restart}")
                    saved = header["identity"]
                    changes = [name for name in identity | saved if saved.get(name) != identity.get(name)]
                    if changes:
                        raise InputError(f"{self.path} belongs to a run with other {' and '.join(changes)}. {restart}")
                    for key in set(stored.files) - {"header"}:
                        name, _, field = key.rpartition("/")
                        records.setdefault(name, {})[field] = stored[key]
            except InputError:
                raise
            except (OSError, ValueError, EOFError, KeyError, TypeError, NotImplementedError, zipfile.BadZipFile):
                raise InputError(f"{self.path} is damaged or cut short. {restart}") from None
        self.records, self._identity = dict(records), identity
        return records

    def recall(self, name: str) -> Record | None:
        if name not in self.records:
            return None
        fields = self.records[name].items()
        return {field: np.concatenate(value) if isinstance(value, list) else value for field, value in fields}

    def keep(self, name: str, record: Mapping[str, Any], replaces: str | None = None) -> None:
        """Note a finished step, and forget the records whose names start with `replaces`.

        A list stands for its concatenation.
        """
        if self.path:
            kept = {key: old for key, old in self.records.items() if not (replaces and key.startswith(replaces))}
            fields = {field: list(v) if isinstance(v, list) else np.asarray(v) for field, v in record.items()}
            self.records = kept | {name: fields}  # one assignment, since a signal handler may save at any moment
            if time.monotonic() - self._saved_at >= self._interval:
                self.save()

    def save(self) -> bool:
        """Returns whether there was anything to write."""
        if not (self.path and self._writes and self._identity is not None):
            return False
        arrays: dict[str, Any] = {
            "header": np.array(json.dumps({"format": FORMAT_VERSION, "identity": self._identity}))
        }
        for name in self.records:
            arrays |= {f"{name}/{field}": value for field, value in (self.recall(name) or {}).items()}
        with replacing(self.path) as path:
            np.savez(path, **arrays)
        self._saved_at = time.monotonic()
        return True
