"""Write a user's file whole or not at all."""

import contextlib
import errno
import os
import secrets
import stat
from pathlib import Path


def in_the_way(path: Path | None, reason: str, flag: str = "overwrite=True") -> FileExistsError:
    """Build the error for a file that is not replaced unasked."""
    return FileExistsError(f"{path} {reason}: choose another output, or replace it with {flag}")


def check_writable(path: Path) -> None:
    """Renaming over it would ignore its protection, or put a file in the place of a device."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file in it")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is a device or a pipe: name a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))


def has_content(path: Path) -> bool:
    """An empty file, such as a temporary one, has nothing to lose."""
    return path.is_file() and path.stat().st_size > 0


def write_atomically(path: Path, data: bytes) -> None:
    """A link is followed, and a file that is replaced keeps its mode and its owner."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        before = None
        with contextlib.suppress(FileNotFoundError):
            before = target.stat()
        with scratch.open("xb") as file:
            if before:
                _copy_permissions(before, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if scratch.exists():
            scratch.unlink()


def _copy_permissions(source: os.stat_result, path: Path) -> None:
    """Only root may set the owner, and some disks and systems have neither owners nor modes."""
    for owner, group in ((-1, source.st_gid), (source.st_uid, -1)):
        with contextlib.suppress(OSError, AttributeError):
            os.chown(path, owner, group)
    with contextlib.suppress(PermissionError):
        path.chmod(stat.S_IMODE(source.st_mode))
