"""When a search's processes need the same net, one trains it with the threads of all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import joblib
import torch
from filelock import FileLock
from skorch.callbacks import Callback

from ..nets.encoder_net import EncoderNet


@contextmanager
def turn_to_train(net: EncoderNet, folder: Path, key: str) -> Iterator[None]:
    """Wait until nobody else trains the net of `key`, and lend them our threads meanwhile."""
    folder.mkdir(exist_ok=True)
    lock, n_threads = FileLock(folder / f"{key}.lock"), torch.get_num_threads()
    with NamedTemporaryFile(prefix=f"{key}-", suffix=f"-{n_threads}", dir=folder):
        lock.acquire()
    net.callbacks = [BorrowThreads(folder, key, n_threads, max(joblib.cpu_count(), n_threads))]
    try:
        yield
    finally:
        lock.release()
        if torch.get_num_threads() != n_threads:
            torch.set_num_threads(n_threads)


class BorrowThreads(Callback):
    def __init__(self, folder: Path, key: str, n_own: int, n_most: int) -> None:
        self.folder, self.key, self.n_own, self.n_most = folder, key, n_own, n_most

    def on_batch_begin(self, net: EncoderNet, **kwargs: object) -> None:
        if net.n_steps_ % 20 == 0:
            offers = self.folder.glob(f"{self.key}-*")
            n_lent = sum(int(offer.name.rpartition("-")[2]) for offer in offers)
            n_threads = min(self.n_own + n_lent, self.n_most)
            if n_threads != torch.get_num_threads():
                torch.set_num_threads(n_threads)
