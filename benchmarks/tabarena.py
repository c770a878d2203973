"""The predictors on 20 of TabArena's small tables, beside the scores that TabArena published.

Each table is fitted on two thirds of its rows, without a pool. The error is 1 - ROC AUC for two
classes, log loss for more, and RMSE for a quantity.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from time import process_time

import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from .models import predictor
from .ratios import summary
from .runs import RESULTS, run_all
from .tables import load_table, make_task, table_names

# The errors on the first split of each table, which is TabArena-Lite (Erickson et al., 2025). They
# are quoted from results_per_split.csv, at commit 29bdbf9c of github.com/autogluon/tabarena.
RIVALS = [
    "CatBoost, bagged",
    "AutoGluon 1.4 best, 4 hours",
    "AutoGluon 1.5 extreme, 4 hours",
    "TabICL v2",
    "TabPFN-3",
]
PUBLISHED = {
    "Another-Dataset-on-used-Fiat-500": (707.05, 685.65, 685.51, 685.95, 678.49),
    "Fitness_Club": (0.19659, 0.19669, 0.19204, 0.19098, 0.19037),
    "MIC": (0.46289, 0.46454, 0.46108, 0.46851, 0.46515),
    "Marketing_Campaign": (0.064543, 0.06028, 0.061045, 0.059734, 0.060747),
    "QSAR_fish_toxicity": (0.91691, 0.91397, 0.89531, 0.89427, 0.88867),
    "airfoil_self_noise": (1.4743, 1.1089, 0.89514, 1.0154, 0.86796),
    "anneal": (0.047214, 0.052806, 0.020434, 0.033034, 0.020658),
    "blood-transfusion-service-center": (0.28921, 0.26096, 0.27211, 0.25482, 0.26439),
    "churn": (0.065703, 0.060965, 0.062843, 0.055166, 0.062233),
    "concrete_compressive_strength": (4.48, 4.0688, 3.8771, 3.6729, 3.8079),
    "credit-g": (0.20726, 0.21513, 0.22902, 0.21141, 0.21872),
    "diabetes": (0.16647, 0.15455, 0.15251, 0.15482, 0.15736),
    "healthcare_insurance_expenses": (4089.3, 4099.5, 4028.4, 4042.5, 4084.9),
    "maternal_health_risk": (0.42666, 0.40942, 0.34579, 0.35423, 0.35726),
    "qsar-biodeg": (0.07343, 0.068561, 0.066578, 0.064486, 0.066794),
    "seismic-bumps": (0.20244, 0.20944, 0.20403, 0.19753, 0.19961),
    "splice": (0.093413, 0.078299, 0.084658, 0.073895, 0.07976),
    "students_dropout_and_academic_success": (0.57252, 0.55166, 0.54464, 0.54876, 0.56107),
    "website_phishing": (0.23235, 0.22376, 0.21206, 0.20272, 0.19972),
    "wine_quality": (0.6114, 0.59207, 0.58022, 0.58753, 0.5814),
}


def error_of(model, X, y) -> float:
    if y.dtype.kind == "f":
        return root_mean_squared_error(y, model.predict(X))
    chances = model.predict_proba(X)
    if len(model.classes_) == 2:
        return 1 - roc_auc_score(y, chances[:, 1])
    return log_loss(y, chances, labels=model.classes_)


def measure(folder: Path, table: str, teachers: str) -> dict:
    X, y = load_table(table, folder)
    is_test = (X["fold__"] == 0).to_numpy()
    task = make_task(X.drop(columns="fold__"), y, ~is_test, [], is_test, seed=0)
    model = predictor(task, **{"teachers": teachers.split()} if teachers else {})
    start = process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(task.X, task.y)
        return {
            "seconds": process_time() - start,
            "error": error_of(model, task.X_test, task.y_test),
        }


def main(argv=None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        help="NAME.parquet files, whose column fold__ is 0 in the test rows of TabArena's first "
        "split, and a manifest.csv with the columns name, target and task",
    )
    parser.add_argument("--tables", nargs="+", choices=PUBLISHED, metavar="TABLE")
    parser.add_argument("--teachers", nargs="+", default=[], help="in place of the default ones")
    parser.add_argument("--jobs", type=int, default=1, help="measurements to run at once")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where runs are kept")
    args = parser.parse_args(argv)
    tables = args.tables or [name for name in table_names(args.folder) if name in PUBLISHED]
    cases = [{"table": table, "teachers": " ".join(args.teachers)} for table in tables]
    file = args.results / "tabarena.json"
    results = run_all(partial(measure, args.folder), cases, file, args.jobs).set_index("table")
    published = pd.DataFrame([PUBLISHED[table] for table in tables], results.index, RIVALS)
    ratios = published.rdiv(results["error"], axis=0).rename_axis(columns="method")
    print("Our error, our CPU seconds, and our error over each rival's:")
    print(results[["error", "seconds"]].join(ratios).round(3).to_string(), end="\n\n")
    print(summary(ratios.stack().to_frame("error")).round(3).to_string())


if __name__ == "__main__":
    main()
