"""Kill a fit and its saving at random moments, and check that nothing is lost. It needs `fork`."""

import argparse
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
import torch._dynamo  # once, and not in each child
from sklearn.datasets import load_wine

from tabular_pretrain import ContrastiveMixupTransformer, PretrainedClassifier, load

X, y = load_wine(return_X_y=True)


def fit(checkpoint=None):
    mixup = ContrastiveMixupTransformer(
        hidden_layer_sizes=(16, 16), max_steps=300, max_graph_rows=80
    )
    model = PretrainedClassifier(transformer=mixup, teachers=["linear"], batch_size=32)
    return model.set_params(checkpoint=checkpoint, random_state=0).fit(
        X[::4], y[::4], X_unlabeled=X
    )


def save_for_ever(model, path):
    while True:
        model.save(path)


def kill_after(seconds, target, *arguments) -> bool:
    """Return whether it was still running."""
    child = get_context("fork").Process(target=target, args=arguments)
    child.start()
    child.join(seconds)
    was_running = child.is_alive()
    child.kill()
    child.join()
    assert was_running or child.exitcode == 0
    return was_running


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="of fits, and again of saves")
    n_kills, rng = parser.parse_args().kills, np.random.default_rng(0)
    torch.set_num_threads(1)
    start = time.perf_counter()
    expected = fit().predict_proba(X)
    longest = 2.5 * (time.perf_counter() - start) / n_kills
    with tempfile.TemporaryDirectory() as folder:
        n_hit = sum(kill_after(rng.uniform(0, longest), fit, folder) for _ in range(n_kills))
        stages = sorted(file.stem for file in Path(folder).rglob("*.pt"))
        model, path = fit(folder), Path(folder, "model")
        is_same = np.array_equal(model.predict_proba(X), expected)
        print(f"{n_hit} kills of a fit, which got as far as {stages}; the same model: {is_same}")
        model.save(path)
        n_whole = 0
        for _ in range(n_kills):
            kill_after(rng.uniform(0.05, 0.3), save_for_ever, model, path)
            n_whole += np.array_equal(load(path).predict_proba(X), expected)
        print(f"{n_kills} kills of a save; the file was whole after {n_whole}")
