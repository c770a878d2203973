"""Rows a second, and error against seconds, beside ts3l's SCARF and pytorch-tabnet's pretrainer.

Run it on an idle machine, in an environment with benchmarks/peers.txt.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytorch_lightning as lightning
import torch
from pytorch_tabnet.pretraining import TabNetPretrainer
from ts3l.pl_modules import SCARFLightning
from ts3l.utils.backbone_utils import MLPBackboneConfig
from ts3l.utils.embedding_utils import IdentityEmbeddingConfig
from ts3l.utils.scarf_utils import SCARFConfig, SCARFDataset

from tabular_pretrain import MCLTransformer

from .scoring import plain_encoder, with_tuned_linear_head
from .tables import few_labels

BATCH, PASSES = 256, (1, 3, 9)
N_POOL_ROWS = 40 * BATCH  # with more, the peers take very long
SAME_NETWORK = {"numeric_encoding": "standard", "reconstruction_weight": 0.0, "passthrough": False}


def scarf(pool: np.ndarray, n_passes: int):
    """With the layers of our network. Its corruption and its loss are its own."""
    width = pool.shape[1]
    config = SCARFConfig(
        task="classification",
        loss_fn="CrossEntropyLoss",
        output_dim=2,
        embedding_config=IdentityEmbeddingConfig(input_dim=width),
        backbone_config=MLPBackboneConfig(input_dim=width, hidden_dims=256, use_batch_norm=False),
        pretraining_head_dim=64,
        head_depth=1,
        dropout_rate=0.0,
        corruption_rate=0.6,
        tau=1.0,
        optim_hparams={"lr": 1e-3},
    )
    frame, module = pd.DataFrame(pool), SCARFLightning(config)
    rows = SCARFDataset(frame, config=config, continuous_cols=list(frame), category_cols=[])
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=n_passes, **quiet)
    trainer.fit(module, torch.utils.data.DataLoader(rows, BATCH, shuffle=True, drop_last=True))
    return lambda X: module.model.eval().encoder(torch.as_tensor(X)).detach().numpy()


def tabnet(pool: np.ndarray, n_passes: int):
    """At its defaults, since it has a network of its own."""
    model = TabNetPretrainer(device_name="cpu", verbose=0)
    model.fit(pool, max_epochs=n_passes, batch_size=BATCH)

    def embed(X):
        steps, _ = model.network.encoder(torch.as_tensor(X))
        return torch.cat(steps, dim=1).detach().numpy()

    return embed


def mcl(pool, n_passes: int, **parameters):
    settings = {"batch_size": BATCH, "early_stopping": False, "device": "cpu", "random_state": 0}
    n_steps = n_passes * (len(pool) // BATCH)
    return MCLTransformer(max_steps=n_steps, **settings | parameters).fit(pool).transform


ON_PLAIN_COLUMNS = {
    "ts3l SCARF": scarf,
    "TabNet pretrainer": tabnet,
    "MCL, same network, float32": lambda *args: mcl(*args, **SAME_NETWORK, precision="float32"),
    "MCL, same network": lambda *args: mcl(*args, **SAME_NETWORK),
}


def beside(*blocks: np.ndarray, n_train: int) -> list[np.ndarray]:
    """Blocks of equal variance, cut into training and test rows."""
    scaled = [block / np.sqrt(block[:n_train].var(axis=0).sum()) for block in blocks]
    return np.split(np.hstack(scaled), [n_train])


def compare(task) -> pd.DataFrame:
    """An embedding goes to the head beside the plain columns, as ours does at the defaults."""
    raw, encoder = pd.concat([task.X, task.X_test]), plain_encoder().fit(task.pool)
    plain, plain_pool = (encoder.transform(each).astype(np.float32) for each in (raw, task.pool))
    alone = with_tuned_linear_head(task, *beside(plain, n_train=len(task.X)))
    print(f"{plain_pool.shape} plain columns, on which the head's error is {alone['error']:.3f}")
    report = {}
    for name, fit in (ON_PLAIN_COLUMNS | {"MCL, defaults": mcl}).items():
        pool = plain_pool if name in ON_PLAIN_COLUMNS else task.pool
        fit(pool[: 2 * BATCH], 1)  # imports and first calls are not what is timed
        seconds, report[name] = [], {}
        for n_passes in PASSES:
            start = time.perf_counter()
            embed = fit(pool, n_passes)
            seconds.append(time.perf_counter() - start)
            blocks = (plain, embed(plain)) if name in ON_PLAIN_COLUMNS else (embed(raw),)
            error = with_tuned_linear_head(task, *beside(*blocks, n_train=len(task.X)))["error"]
            report[name][f"{n_passes} passes"] = f"{error:.3f} in {seconds[-1]:.1f} s"
        n_rows = (PASSES[-1] - PASSES[0]) * (len(pool) // BATCH) * BATCH
        report[name]["rows/s"] = f"{n_rows / (seconds[-1] - seconds[0]):,.0f}"
    return pd.DataFrame(report).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables, as for the other benchmarks")
    parser.add_argument("--tables", nargs="+", default=["letter"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    for table in args.tables:
        task = few_labels(table, args.data, seed=0)
        report = compare(replace(task, pool=task.pool[:N_POOL_ROWS]))
        print(table, report.to_string(), sep="\n", flush=True)
