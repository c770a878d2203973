"""Each method at its defaults with 400 labels, as ratios to a tuned linear model."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from tabular_pretrain import (
    AMCLTransformer,
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    DAETransformer,
    MCLTransformer,
    VIMETransformer,
)

from .ratios import report
from .rivals import lightgbm, make_lightgbm
from .runs import make_parser, run_all
from .scoring import (
    learned_features,
    plain_features,
    predictor_scores,
    with_head,
    with_tuned_linear_head,
)
from .tables import SETTINGS, labeled_in, table_names


def linear(task, memory):
    return with_tuned_linear_head(task, *plain_features(task))


def tuned(cls, task, use_pool=True, **parameters):
    return with_tuned_linear_head(task, *learned_features(task, cls(**parameters), use_pool))


def untuned(cls, task, **parameters):
    head = Ridge() if task.is_regression else LogisticRegression()
    return with_head(head, task, *learned_features(task, cls(**parameters)))


def boosted(task, **parameters):
    mcl = MCLTransformer(passthrough=True, **parameters)
    return with_head(make_lightgbm(task), task, *learned_features(task, mcl))


METHODS = {
    "linear": linear,
    "mcl": partial(tuned, MCLTransformer),
    "mcl-untuned-head": partial(untuned, MCLTransformer),
    "lightgbm": lambda task, memory: lightgbm(task),
    "mcl-lightgbm": boosted,
    "fine-tuned-lightgbm": partial(boosted, fine_tune=True),
    "fine-tuned-untuned-head": partial(untuned, MCLTransformer, fine_tune=True),
    "mcl-no-pool": partial(tuned, MCLTransformer, use_pool=False),
    "mcl-untrained": partial(tuned, MCLTransformer, max_steps=1, learning_rate=1e-9),
    "mcl-embedding-only": partial(tuned, MCLTransformer, passthrough=False),
    "amcl": partial(tuned, AMCLTransformer),
    "dae": partial(tuned, DAETransformer),
    "vime": partial(tuned, VIMETransformer),
    "mixup": partial(tuned, ContrastiveMixupTransformer),
    "mixup-untuned-head": partial(untuned, ContrastiveMixupTransformer),
    "mixup-classifier": partial(predictor_scores, ContrastiveMixupClassifier),
}


def measure(folder, memory, setting, table, seed, method):
    task = labeled_in(setting, table, folder, seed)
    if task.is_regression and method.startswith("mixup"):
        return {"error": np.nan, "loss": np.nan}
    return METHODS[method](task, memory=memory)  # so that several heads share one fit


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--setting", choices=SETTINGS, default="usual")
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    cases = [
        {"table": table, "seed": seed, "method": method}
        for table in args.tables or table_names(args.data)
        for seed in range(args.seeds)
        for method in dict.fromkeys(["linear", *args.methods])
    ]
    file = args.results / f"accuracy-{args.setting}.json"
    results = run_all(
        partial(measure, args.data, args.results / "cache", args.setting), cases, file, args.jobs
    )
    report(results, against="linear")
    if "lightgbm" in args.methods:
        report(results[results["method"].str.endswith("lightgbm")], against="lightgbm")


if __name__ == "__main__":
    main()
