"""The file that `save` writes: a zip of a header, a JSON tree, and the bytes of its arrays."""

import io
import json
import os
import zipfile
from collections.abc import Iterable
from typing import IO, Any

from .._version import __version__
from ..support.files import replacing
from ..support.limits import MAX_UNPACKED_BYTES, check_limit
from ..support.parts import NewerFileError, State
from .decoding import TreeReader, UntrustedError
from .encoding import TreeWriter
from .migrations import format1, format2, format3

FORMAT_VERSION = 4

_HEADER = "tabular_pretrain.json"  # it comes first, so the first bytes tell our files from others
_TREE = "estimator.json"
_NAME_OFFSET = 30  # where a zip has the name of its first member


def write(estimator: Any, file: IO[bytes]) -> list[str]:
    """Write the estimator to an open file, and return the types that a reader must trust."""
    writer = TreeWriter()
    tree = writer.encode(estimator)
    header = {"format": FORMAT_VERSION, "release": __version__, "trust": sorted(writer.foreign)}
    text = json.dumps(tree)
    size = len(text) + sum(map(len, writer.blobs))
    check_limit(size, MAX_UNPACKED_BYTES, "The model takes {} bytes", "It could not be loaded.")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        archive.writestr(zipfile.ZipInfo(_TREE), text, zipfile.ZIP_DEFLATED)
        for number, blob in enumerate(writer.blobs):
            archive.writestr(zipfile.ZipInfo(str(number)), blob)
    return sorted(writer.foreign)


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write the estimator to `path`, and replace an older file only once the new one is whole."""
    with replacing(path) as file:
        write(estimator, file)


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _damaged(name: str, error: Exception) -> ValueError:
    return ValueError(f"{name} is truncated or damaged ({type(error).__name__}: {error}).")


def read(file: IO[bytes], trusted: Iterable[Any], name: str) -> Any:
    """Return the estimator in an open file. `name` stands for the file in error messages."""
    start, expected = file.read(_NAME_OFFSET + len(_HEADER)), _HEADER.encode()
    if not (b"PK\x03\x04".startswith(start[:4]) and expected.startswith(start[_NAME_OFFSET:])):
        raise ValueError(
            f"{name} is not a file that tabular_pretrain saved. If pickle or joblib wrote it, open "
            "it with that, in the same release, and call its `save`."
        )
    # A damaged zip can fail in many ways, but each member has a checksum.
    try:
        archive = zipfile.ZipFile(file)
    except Exception as error:
        raise _damaged(name, error) from error
    remedy = "It is damaged, or not ours."
    check_limit(_unpacked_size(archive), MAX_UNPACKED_BYTES, "The file unpacks to {} bytes", remedy)
    try:
        header = json.loads(archive.read(_HEADER))
        is_newer, release = header["format"] > FORMAT_VERSION, header["release"]
    except Exception as error:
        raise _damaged(name, error) from error
    if is_newer:
        raise ValueError(
            f"{name} was saved by a newer tabular_pretrain, {release}, in format "
            f"{header['format']}. This one, {__version__}, reads {FORMAT_VERSION}. Upgrade it."
        )

    def blob(number: int, is_zip: bool = False) -> bytes:
        content = archive.read(str(number))
        if is_zip:
            size = _unpacked_size(zipfile.ZipFile(io.BytesIO(content)))
            check_limit(size, MAX_UNPACKED_BYTES, "A part of it unpacks to {} bytes", remedy)
        return content

    def upgrade(kind: str, state: State) -> tuple[str | None, State]:
        part = format2.upgrade(kind, state) if header["format"] < 3 else (kind, state)
        return format3.upgrade(*part) if header["format"] < 4 else part

    reader = TreeReader(blob, trusted, upgrade)
    try:
        reader.check_trust(header["trust"])  # to name them all at once; each use is checked too
        tree = json.loads(archive.read(_TREE))
        return reader.decode(format1.converted(tree) if header["format"] == 1 else tree)
    except NewerFileError as error:
        raise ValueError(
            f"{name} holds {error}, which tabular_pretrain {__version__} does not know. It was "
            f"saved by {release}. Upgrade."
        ) from None
    except (UntrustedError, ImportError):
        raise
    except Exception as error:
        raise _damaged(name, error) from error


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Any:
    """Open an estimator that `save` wrote, in this release or an earlier one, on the CPU.

    The file holds data only, and no code from it runs.

    Parameters
    ----------
    path : str or path
    trusted : list of classes, functions or their dotted names
        Your own types that the estimator holds, as in its `encoder` or `preprocessor`, or your
        subclass of it. Without them, the error lists what the file asks for.

    Returns
    -------
    estimator
        It is fitted.

    See Also
    --------
    tabular_pretrain.PretrainedClassifier.save : Writes the file; every estimator has it.

    Notes
    -----
    The optimiser's state and `set_fit_request` settings are not saved. An `encoder` that was a
    function, or had lazy layers, comes back as the trained module, so a new fit starts from its
    weights. On the same machine and threads, a CPU model's output is the same bit for bit.

    Examples
    --------
    >>> model.save("churn.model")  # doctest: +SKIP
    >>> model = load("churn.model")  # doctest: +SKIP
    """
    if isinstance(trusted, str) or not isinstance(trusted, Iterable):
        raise ValueError(f"trusted must be a list of types or names. Got {trusted!r} instead.")
    with open(os.path.expanduser(path), "rb") as file:
        return read(file, trusted, os.fspath(path))
