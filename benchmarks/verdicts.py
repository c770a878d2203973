"""Whether compare_pretraining finds the gain on MNIST, and claims none on labels of pure noise."""

from functools import partial

import numpy as np

from tabular_pretrain import MCLTransformer, PretrainedClassifier, compare_pretraining

from .runs import make_parser, run_all
from .tables import few_labels


def on_noise(folder, seed) -> dict:
    """Short fits without the trees, since each verdict takes 20 of them."""
    task = few_labels("letter", folder, seed, n_labels=200)
    model = PretrainedClassifier(
        transformer=MCLTransformer(max_steps=40),
        teachers=["linear", "gaussian_process", "propagation"],
        cv=3,
        max_steps=60,
    )
    noise = np.random.default_rng(seed).integers(2, size=len(task.X))
    result = compare_pretraining(
        task.X, noise, task.pool[:2000], estimator=model, random_state=seed, verbose=0
    )
    return {"finding": result.verdict.partition(":")[0]}


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=20)
    parser.add_argument("study", choices=["mnist", "noise"])
    args = parser.parse_args(argv)
    if args.study == "noise":
        cases = [{"seed": seed} for seed in range(args.seeds)]
        file = args.results / "noise.json"
        results = run_all(partial(on_noise, args.data), cases, file, args.jobs)
        print(results["finding"].value_counts().to_string())
        return
    task = few_labels("mnist", args.data, seed=0)
    result = compare_pretraining(task.X, task.y, task.pool, cv=3, n_jobs=args.jobs)
    print(result)
    args.results.mkdir(parents=True, exist_ok=True)
    result.plot().figure_.savefig(args.results / "comparison.png")


if __name__ == "__main__":
    main()
