"""PretrainedClassifier and PretrainedRegressor beside their rivals, and with parts left out."""

from dataclasses import replace
from functools import partial
from time import process_time
from unittest.mock import patch

from scipy.stats import gmean
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import MCLTransformer, PretrainedClassifier, PretrainedRegressor
from tabular_pretrain.learn.teachers import TEACHERS

from . import rivals
from .models import usual_model
from .ratios import report
from .runs import make_parser, run_all
from .scoring import predictor_scores, scores
from .tables import few_labels, labeled_in, load_table, table_names


def ours(task, **parameters):
    cls = PretrainedRegressor if task.is_regression else PretrainedClassifier
    return predictor_scores(cls, task, **parameters)


def without_pool(task, **parameters):
    return ours(replace(task, pool=None), **parameters)


def without_teacher(name, task):
    with patch.dict(TEACHERS):  # so that "auto" still chooses among the others
        del TEACHERS[name]
        return ours(task)


def pool_for_pretraining_only(task):
    transformer = MCLTransformer(random_state=task.seed).fit(task.X, X_unlabeled=task.pool)
    return without_pool(task, transformer=FrozenEstimator(transformer))


def autogluon_with_mcl(task):
    from tabular_pretrain_autogluon import MCLModel

    return rivals.autogluon(task, [MCLModel], unlabeled_data=task.pool, raise_on_model_failure=True)


RIVALS = {"lightgbm": rivals.lightgbm, "catboost": rivals.catboost, "autogluon": rivals.autogluon}
MAIN = {
    "pretrained": ours,
    "no-pool": without_pool,
}
ABLATIONS = {
    "untrained": partial(ours, transformer=MCLTransformer(max_steps=1, learning_rate=1e-9)),
    "pool-for-pretraining-only": pool_for_pretraining_only,
    **{f"no-{name}": partial(without_teacher, name) for name in TEACHERS},
}
TIMED = {f"max-time-{seconds}": partial(ours, max_time=seconds) for seconds in (4, 30, 90)}
METHODS = RIVALS | MAIN | ABLATIONS | TIMED | {"autogluon-with-mcl": autogluon_with_mcl}


def measure(folder, results, has_gaps, table, seed, n_labels, method):
    task = (
        labeled_in("gaps", table, folder, seed)
        if has_gaps
        else few_labels(table, folder, seed, n_labels)
    )
    start = process_time()
    if method == "pretrained" and not has_gaps:
        found = scores(usual_model(results, table, task), task.X_test, task.y_test)
    else:
        found = METHODS[method](task)
    return found | {"seconds": process_time() - start}


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(MAIN))
    parser.add_argument("--against", nargs="+", choices=METHODS, default=list(RIVALS))
    parser.add_argument("--ablation", action="store_true", help="leave out each part in turn")
    parser.add_argument("--labels", type=int, default=400, help="tables need thrice as many rows")
    parser.add_argument("--gaps", action="store_true", help="400 labels, and 30%% of cells empty")
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    if args.ablation:
        args.methods, args.against = ["no-pool", *ABLATIONS], ["pretrained"]
    cases = [
        {"table": table, "seed": seed, "n_labels": args.labels, "method": method}
        for table in args.tables or table_names(args.data)
        if len(load_table(table, args.data)[1]) >= 3 * args.labels
        for seed in range(args.seeds)
        for method in dict.fromkeys(args.against + args.methods)
    ]
    file = args.results / f"predictors{'-gaps' * args.gaps}.json"
    results = run_all(partial(measure, args.data, args.results, args.gaps), cases, file, args.jobs)
    for rival in args.against:
        report(results[results["method"].isin([rival, *args.methods])], against=rival)
    print(results.groupby("method")["seconds"].agg(gmean).round(1).to_string())


if __name__ == "__main__":
    main()
