"""Writing the features of Parquet rows to Parquet, with a Ray task for each part of the files."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
from tqdm.auto import tqdm

from tabular_pretrain import UnlabeledRows
from tabular_pretrain.estimators.transformer import PretrainingTransformer
from tabular_pretrain.io.parquet import SegmentEmbedder, checked_destination
from tabular_pretrain.support.types import FilePath
from tabular_pretrain.support.warning import warn_the_caller
from tabular_pretrain.tables.parquet.files import ParquetFiles, Segment

from .cluster import check_resources, connected
from .parts import ROWS_PER_TASK, Block, map_parts, plain_errors


def embed(
    transformer: PretrainingTransformer,
    source: FilePath | UnlabeledRows,
    destination: FilePath,
    *,
    keep: str | Sequence[str] = (),
    use_gpu: bool = False,
    address: str | None = None,
    verbose: bool = True,
) -> None:
    """Do what `transformer.transform_parquet` does, on every CPU of a Ray cluster.

    Parameters
    ----------
    transformer : one of this library's transformers, fitted
    source : str, path or UnlabeledRows of one
        A Parquet file or folder that every machine can read.
    destination : str or path
        A new folder, on a disk that every machine has mounted. It appears only once it is whole.
        Its files, taken by name, have the rows in their order.
    keep : str or list of str
        Columns of `source`, such as keys, to copy in front of the features.
    use_gpu : bool
        Whether each task takes a GPU. Otherwise none is used, wherever `transformer` was fitted.
    address : str or None
        The cluster to join, as for `ray.init`. With None, an open connection is used, or else
        `RAY_ADDRESS`, or else a Ray is started on this machine for the call.
    verbose : bool
        Whether to show a progress bar.

    See Also
    --------
    pretrain : Pretrains on many machines.

    Examples
    --------
    >>> embed(mcl, "pool", "features", keep="id")  # doctest: +SKIP
    """
    if not isinstance(transformer, PretrainingTransformer):
        raise TypeError(f"embed needs one of this library's transformers, but got {transformer!r}.")
    files = ParquetFiles.from_pool(source)
    target = checked_destination(destination, files)
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise FileExistsError(f"The destination {destination} exists. Name a new folder.")
    encoder = copy.deepcopy(transformer._fitted)
    encoder.net.move_to("cpu")  # or each task would load it onto a GPU that it was not given
    embedder = SegmentEmbedder(encoder, type(transformer).__name__, files, keep)
    parts = files.segments(max_rows=ROWS_PER_TASK)
    messages: list[str] = []  # only one task's warnings, since the others would repeat them
    with TemporaryDirectory(".draft", ".", target.parent, ignore_cleanup_errors=True) as hidden:
        draft = Path(hidden, "features")
        draft.mkdir()
        if not parts:
            pq.write_table(embedder.schema.empty_table(), _part_file(draft, 0))
        else:
            with (
                connected(address, verbose) as is_own_cluster,
                plain_errors(),
                tqdm(total=files.n_rows, desc="embedding", unit="row", disable=not verbose) as bar,
            ):
                check_resources({"GPU": int(use_gpu)}, is_own_cluster)
                write = partial(_write_part, embedder, "cuda" if use_gpu else "cpu", draft)
                for written in map_parts(write, parts, use_gpu).iter_rows():
                    bar.update(written["n_rows"])
                    if written["warning"] and not messages:
                        messages.append(written["warning"])
        draft.replace(target)
    for message in messages:
        warn_the_caller(message)


def _part_file(folder: Path, number: int) -> Path:
    return folder / f"part-{number:08d}.parquet"


def _write_part(
    embedder: SegmentEmbedder, device: str, folder: Path, number: int, part: Segment
) -> Iterator[Block]:
    """Write the features of one part, and yield its number of rows and its warnings.

    A task that is run again writes over its own file.
    """
    embedder.encoder.net.move_to(device)
    n_rows = 0
    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
        embedder.writer(_part_file(folder, number)) as writer,
    ):
        for table in embedder(part):
            writer.write_table(table)
            n_rows += len(table)
    messages = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
    yield {
        "n_rows": np.array([n_rows]),
        "warning": np.array(["\n".join(dict.fromkeys(messages[:3]))]),
    }
