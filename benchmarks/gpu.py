"""A GPU beside the same machine's CPU: rows a second, and whole fits at the defaults."""

import argparse
import time
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_classification

import tabular_pretrain
from tabular_pretrain.pretrain.nets.mcl import MCLNet

ESTIMATORS = [
    "MCLTransformer",
    "AMCLTransformer",
    "ContrastiveMixupClassifier",
    "PretrainedClassifier",
]


def rows_per_second(rows: np.ndarray, batch_size: int, n_steps: int, **parameters) -> float:
    net = MCLNet(batch_size=batch_size, max_steps=10, early_stopping=False, **parameters).fit(rows)
    net.max_steps = n_steps
    start = time.perf_counter()
    net.partial_fit(rows)
    return n_steps * batch_size / (time.perf_counter() - start)


def step_speeds(rows: np.ndarray, batch_size: int) -> dict[str, float]:
    speeds = {
        "CPU": rows_per_second(rows, batch_size, 50_000 // batch_size, device="cpu"),
        "float32": rows_per_second(rows, batch_size, 1000, precision="float32"),
        "defaults": rows_per_second(rows, batch_size, 1000),
    }
    with mock.patch("torch.cuda.mem_get_info", return_value=(0, 0)):
        speeds["pool in host memory"] = rows_per_second(rows, batch_size, 1000)
    return speeds


def whole_fit(name: str, device: str, X: np.ndarray, y: np.ndarray) -> str:
    model = getattr(tabular_pretrain, name)(device=device, random_state=0)
    start = time.perf_counter()
    model.fit(X[:400], y[:400], X_unlabeled=X[5000:])
    seconds = f"{time.perf_counter() - start:.1f} s"
    if not hasattr(model, "score"):
        return seconds
    return f"{seconds}, error {1 - model.score(X[400:5000], y[400:5000]):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    torch.set_num_threads(parser.parse_args().threads)
    if not torch.cuda.is_available():
        parser.exit(1, "torch sees no CUDA device.\n")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
    X, y = make_classification(55_000, 100, n_informative=10, n_redundant=60, random_state=0)
    X = X.astype(np.float32)
    speeds = {f"batch {size}": step_speeds(X, size) for size in (256, 4096)}
    print(pd.DataFrame(speeds).map("{:,.0f} rows/s".format), flush=True)
    for name in ESTIMATORS:
        for device in ("cpu", "cuda"):
            print(f"{name} on {device}: {whole_fit(name, device, X, y)}", flush=True)


if __name__ == "__main__":
    main()
