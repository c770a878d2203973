"""Two Ray workers against one process: downstream error, or with --steps the cost of a step."""

import time
from functools import partial

import numpy as np
import ray
import torch

from tabular_pretrain import MCLTransformer
from tabular_pretrain_ray import pretrain

from .ratios import report
from .runs import make_parser, run_all
from .scoring import with_tuned_linear_head
from .tables import few_labels, table_names

# The hidden layers, and the batch of all workers together.
SIZES = [((256, 256), 256), ((256, 256), 2048), ((1024, 1024), 256), ((1024, 1024), 2048)]
METHODS = {
    "one process": lambda mcl, task: mcl.fit(task.X, X_unlabeled=task.pool),
    "two workers": lambda mcl, task: pretrain(mcl, task.X, X_unlabeled=task.pool),
}


def measure(folder, table, seed, method):
    """Without early stopping, both see the same number of rows."""
    task = few_labels(table, folder, seed)
    mcl = METHODS[method](MCLTransformer(early_stopping=False, random_state=seed), task)
    return with_tuned_linear_head(task, mcl.transform(task.X), mcl.transform(task.X_test))


def step_costs(task, sizes, batch_size) -> str:
    mcl = MCLTransformer(hidden_layer_sizes=sizes, max_steps=300, early_stopping=False)

    def timed(method, batch_size):
        start = time.perf_counter()
        net = METHODS[method](mcl.set_params(batch_size=batch_size), task).net_
        epochs = net.history[:, "dur"]
        return net, 10 * np.median(epochs), time.perf_counter() - start - sum(epochs)

    net, whole, _ = timed("one process", batch_size)
    _, half, _ = timed("one process", batch_size // 2)
    _, shared, start_up = timed("two workers", batch_size)
    megabytes = sum(each.nbytes for _, each in net.get_all_learnable_params()) / 1e6
    return (
        f"{sizes}, batch {batch_size}: a gradient of {megabytes:.1f} MB; a step takes {whole:.1f} "
        f"ms, {half:.1f} for half the batch, {shared:.1f} on two workers; start {start_up:.0f} s"
    )


def main() -> None:
    parser = make_parser(__doc__, n_seeds=1)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--steps", action="store_true", help="time steps, on an idle machine")
    args = parser.parse_args()
    torch.set_num_threads(1)  # as each worker has
    ray.init(address="local", num_cpus=2, include_dashboard=False, log_to_driver=False)
    if args.steps:
        for size in SIZES:
            print(step_costs(few_labels("adult", args.data, 0), *size), flush=True)
        return
    cases = [
        {"table": table, "seed": seed, "method": method}
        for seed in range(args.seeds)
        for table in args.tables or table_names(args.data)
        for method in METHODS
    ]
    results = run_all(partial(measure, args.data), cases, args.results / "ray.json", n_jobs=1)
    report(results, against="one process")


if __name__ == "__main__":
    main()
