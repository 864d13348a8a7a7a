"""Writing files so that a reader sees the old one or the whole new one."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpubn.errors import InputError

PathLike = str | os.PathLike[str]

PARTIAL = ".partial-"


def _beside(path: Path) -> Path:
    """A hidden name in the same folder. It keeps the suffix, from which writers take the format."""
    return path.with_name(f"{PARTIAL}{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")


def _cannot_write(path: PathLike, error: OSError) -> InputError:
    reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror or str(error)
    return InputError(f"Cannot write {path}: {reason}. Choose another path, or make room for this one.")


def check_writable(*outputs: PathLike | None, inputs: tuple[PathLike | None, ...] = ()) -> None:
    """Fail now, not after the work."""
    taken = {Path(path).resolve() for path in inputs if path}
    for output in filter(None, outputs):
        path = Path(output).resolve()
        if path in taken:
            raise InputError(f"{output} is already an input or output of this command. Choose another name.")
        taken.add(path)
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"Cannot write {output}: it is not a regular file. Give a file name.")
            probe = _beside(path)
            probe.touch()
            probe.unlink()
        except OSError as error:
            raise _cannot_write(output, error) from None


@contextlib.contextmanager
def replacing(output: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `output` only if the block succeeds."""
    check_writable(output)
    path = Path(output).resolve()
    partial = _beside(path)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise _cannot_write(output, error) from None
    finally:
        partial.unlink(missing_ok=True)


def make_folder(folder: PathLike) -> None:
    """Create it if need be, and fail now if it cannot take files."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    check_writable(_beside(Path(folder, "probe")))


@contextlib.contextmanager
def replacing_files(folder: PathLike, stale_patterns: Iterable[str]) -> Iterator[Path]:
    """Yield a folder to write to, whose files move into `folder` only if the block succeeds.

    Files that match a glob in `stale_patterns` belong to an earlier result, and go. All others stay.
    """
    make_folder(folder := Path(folder))
    try:
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as name:
            yield (staged := Path(name))
            fresh = {path.relative_to(staged) for path in staged.rglob("*") if path.is_file()}
            stale = {path.relative_to(folder) for pattern in stale_patterns for path in folder.glob(pattern)} - fresh
            for path in sorted(fresh):
                (folder / path).parent.mkdir(exist_ok=True)
                (staged / path).replace(folder / path)
            for path in stale:
                (folder / path).unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder, or make room in it."
        ) from None


def write_text(output: PathLike, text: str) -> None:
    with replacing(output) as path:
        path.write_text(text, encoding="utf-8", newline="")
