"""Where the time of a fit goes, and how near a step comes to the machine's peak."""

import argparse
import subprocess
import sys
import time
import timeit
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torch.utils.flop_counter import FlopCounterMode

from tabular_pretrain import ContrastiveMixupClassifier, MCLTransformer, PretrainedClassifier
from tabular_pretrain.learn.ensemble import Ensemble
from tabular_pretrain.learn.student_net import StudentNet
from tabular_pretrain.pretrain.encoding import EncodedRows
from tabular_pretrain.pretrain.nets import mcl
from tabular_pretrain.pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.pretrain.nets.pretraining import PretrainingNet

from .tables import few_labels

STAGES = [
    ("front end", EncodedRows, "fit"),
    ("pretraining", MCLNet, "fit"),
    ("output features", PretrainingNet, "make_features"),
    ("teachers", PretrainedClassifier, "_teach"),
    ("teachers label the pool", Ensemble, "label"),
    ("fine-tuning", StudentNet, "fit"),
    ("mixup steps", ContrastiveMixupNet, "fit"),
    ("neighbour graph and propagation", ContrastiveMixupNet, "_refresh_pseudo_labels"),
    ("neighbour graph and propagation", ContrastiveMixupNet, "pseudo_label"),
]
OPERATIONS = {
    "matrix products": ("aten::mm", "aten::addmm"),
    "rest of InfoNCE": ("_InfoNCE", "_InfoNCEBackward"),
    "activations": ("aten::silu", "aten::silu_backward"),
    "optimiser": ("Optimizer.step#AdamW.step", "Optimizer.zero_grad#AdamW.zero_grad"),
    "masks and inputs": ("inputs",),
}


def shares_of(spent: Counter, total: float) -> str:
    spent = spent + Counter(other=total - spent.total())
    return ", ".join(f"{name} {part / total:.0%}" for name, part in spent.most_common())


def stages_of(fit) -> str:
    """A stage within another is taken off the outer one."""
    spent = Counter()

    def timed(name, method):
        def call(*args, **kwargs):
            start = time.perf_counter() - spent.total()
            result = method(*args, **kwargs)
            spent[name] += time.perf_counter() - spent.total() - start
            return result

        return call

    with ExitStack() as patches:
        for name, cls, method in STAGES:
            patches.enter_context(mock.patch.object(cls, method, timed(name, getattr(cls, method))))
        total = timeit.timeit(fit, number=1)
    return f"{total:.1f} s: {shares_of(spent, total)}"


def operations_of(train) -> str:
    """Each operation counts for the innermost of `OPERATIONS` around it."""
    with ExitStack() as patches:
        for name in ("independent_masks", "corrupted_inputs"):
            marked = torch.profiler.record_function("inputs")(getattr(mcl, name))
            patches.enter_context(mock.patch.object(mcl, name, marked))
        with torch.profiler.profile() as profile:
            total = 1e6 * timeit.timeit(train, number=1)
    groups, spent = {key: name for name, keys in OPERATIONS.items() for key in keys}, Counter()
    for event in profile.events():
        estimator_name = event
        while estimator_name and estimator_name.name not in groups:
            estimator_name = estimator_name.cpu_parent
        if estimator_name:
            spent[groups[estimator_name.name]] += event.self_cpu_time_total
    return shares_of(spent, total)


def peak_flops(precision: str) -> float:
    """The best that torch reaches on square matrices."""

    def flops(size):
        square = torch.randn(size, size).to(getattr(torch, precision))
        return 2 * size**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20))

    return max(map(flops, (512, 1024, 2048)))


def step_of(fitted, task, precision: str) -> str:
    rows = fitted.preprocessor_.transform(task.pool)
    net = MCLNet(layout=fitted.layout_, max_steps=100, early_stopping=False, precision=precision)
    with FlopCounterMode(display=False) as counter:
        net.fit(rows)
    train = partial(net.partial_fit, rows)
    seconds = sorted(timeit.repeat(train, number=1, repeat=9))[4]
    reached, peak = counter.get_total_flops() / seconds, peak_flops(net.precision_)
    return (
        f"a step in {net.precision_}, {1000 * seconds / net.max_steps:.1f} ms: "
        f"{operations_of(train)}\n"
        f"  {reached / 1e9:.0f} of a peak of {peak / 1e9:.0f} GFLOP/s, or {reached / peak:.0%}"
    )


def seconds_to_import(modules: str) -> float:
    run = partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True)
    return min(timeit.repeat(run, number=1, repeat=3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables, as for the other benchmarks")
    parser.add_argument("--table", default="adult")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    task = few_labels(args.table, args.data, seed=0)
    for modules in ("torch, pandas, skorch", "tabular_pretrain"):
        print(f"import {modules}: {seconds_to_import(modules):.1f} s")
    fitted = MCLTransformer(max_steps=1).fit(task.pool)
    for precision in ("float32", "auto"):
        print(step_of(fitted, task, precision), flush=True)
    for cls in (MCLTransformer, PretrainedClassifier, ContrastiveMixupClassifier):
        fit = partial(cls(random_state=0).fit, task.X, task.y, X_unlabeled=task.pool)
        print(f"{cls.__name__}, {stages_of(fit)}", flush=True)
