"""Writing a file so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from .types import FilePath


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{uuid4().hex}.draft")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
