"""Sort SciPy's functions by topic: label in rounds, review, count, and label the rest."""

import inspect
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from tabular_pretrain import (
    LabelsUnlikePoolWarning,
    PretrainedClassifier,
    auto_label,
    estimate_mean,
    labels_to_review,
    rows_to_label,
)

BATCH = 40
MOST_ROUNDS = 5
TOPICS = ["interpolate", "linalg", "ndimage", "optimize", "signal", "special", "stats"]


def describe_functions() -> pd.DataFrame:
    """A table with text that needs no download: a row for each public function or class."""
    rows = []
    for topic in TOPICS:
        module = import_module(f"scipy.{topic}")
        for name, member in sorted(vars(module).items()):
            if name in module.__all__ and callable(member) and (doc := inspect.getdoc(member)):
                opening = " ".join(doc.split()[:40])
                rows.append((name, opening, doc.count("\n"), inspect.isclass(member), topic))
    return pd.DataFrame(rows, columns=["name", "description", "n_lines", "is_class", "topic"])


table = describe_functions()
truth = table.pop("topic")
hasty = truth.copy()  # the answers of a first pass, in which one in twenty is another row's
hasty[::20] = truth.sample(len(hasty[::20]), random_state=0).to_numpy()


def fit(model, table, labels):
    """Fit without the warning that chosen rows are no random sample, which is so by design."""
    with warnings.catch_warnings(action="ignore", category=LabelsUnlikePoolWarning):
        model.fit(table, labels)


def get_labels(rows: pd.DataFrame, file: Path, answers: pd.Series) -> pd.Series:
    """Write rows with an empty column for their labels, and read the filled column back."""
    rows.assign(label=None).to_csv(file, index_label="row")

    # Here you would fill in the file. In this example, each function's subpackage is its label.
    pd.read_csv(file, index_col="row").assign(label=answers).to_csv(file)

    return pd.read_csv(file, index_col="row")["label"].dropna()  # a skipped row stays unlabelled


with tempfile.TemporaryDirectory() as folder:
    # Chosen rows are the hard ones, so all figures come from random rows that no fit sees.
    sample = get_labels(table.sample(200, random_state=0), Path(folder, "sample.csv"), truth)
    is_asked = table.index.isin(sample.index)

    model = PretrainedClassifier(warm_start=True, random_state=0)
    labels = pd.Series(None, index=table.index, dtype=object)
    is_right = pd.DataFrame()  # a row for each of the sample, and a column for each round
    for number in range(MOST_ROUNDS):
        picked = rows_to_label(model, table, labels, n_rows=BATCH, exclude=is_asked, random_state=0)
        is_asked[picked] = True  # so that a skipped row does not come again
        labels.update(get_labels(table.iloc[picked], Path(folder, f"round_{number}.csv"), hasty))
        fit(model, table, labels)

        n_labels = labels.count()
        is_right[n_labels] = (model.predict(table.loc[sample.index]) == sample).astype(int)
        print(f"{n_labels} labels: accuracy {is_right[n_labels].mean():.3f} on random rows")
        if number:
            changes = is_right.diff(axis=1)[n_labels]
            print(f"  a gain of {changes.mean():.3f}, give or take {changes.sem():.3f}")
            if changes.mean() <= changes.sem():
                print("The last round gained no more than chance could explain.")
                break

    # A second look at the most doubtful labels.
    doubtful = labels_to_review(model, table, labels, n_rows=15)
    rows = table.iloc[doubtful.index].assign(**doubtful.to_dict("list"))
    checked = get_labels(rows, Path(folder, "review.csv"), truth)
    print(f"The review corrected {(checked != labels[checked.index]).sum()} of {len(rows)} labels.")
    labels.update(checked)
    fit(model, table, labels)

    y = sample.reindex(table.index)
    counts = estimate_mean(model, table, y) * len(table)
    print(counts.assign(true=truth.value_counts()).round().astype(int))

    by_hand, accepted = labels.combine_first(y), auto_label(model, table, y, accuracy=0.95)
    labeled = table.assign(label=by_hand.combine_first(accepted), by_hand=by_hand.notna())
    labeled.to_csv(Path(folder, "labelled.csv"), index_label="row")
    result = pd.read_csv(Path(folder, "labelled.csv"), index_col="row")

by_model = result.loc[~result["by_hand"], "label"].dropna()
n_by_hand, n_left = result["by_hand"].sum(), result["label"].isna().sum()
print(f"{n_by_hand} rows are labelled by hand and {len(by_model)} by the model; {n_left} are left.")
print(f"Of the model's labels, {(by_model == truth[by_model.index]).mean():.1%} are right.")

figure, (left, right) = plt.subplots(ncols=2, figsize=(9, 3.5), layout="constrained")
left.errorbar(is_right.columns, is_right.mean(), is_right.sem(), marker="o", capsize=3)
left.set(xticks=is_right.columns, xlabel="labels", ylabel="accuracy, with its standard error")
right.hlines(counts.index, counts["low"], counts["high"], label="95% interval")
right.plot(counts["estimate"], counts.index, "o", label="estimate")
right.plot(truth.value_counts()[counts.index], counts.index, "k|", markersize=14, label="truth")
right.set(xlabel="functions", xlim=0)
right.legend()
figure.savefig("labeling_rounds.png")
