"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        yield target  # a device or a pipe can be written to, but must not be replaced
        return
    target = target.resolve()
    # It keeps the suffixes, from which pandas and matplotlib choose a format.
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
