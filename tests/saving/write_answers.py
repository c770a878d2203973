"""Record what a folder's saved models answer: python -m tests.saving.write_answers FOLDER

It adds `answers.npz` for `test_released_answers.py`, and uses public names only.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import tabular_pretrain as tp
from tests.saving.own_types import Residual

# An export takes seconds. Between them, these models have every part that a graph can hold.
EXPORTED = [
    "format1_every_kind/ContrastiveMixupClassifier",
    "format2_release/biased_labels",
    "format2_release/fine_tuned_classes_for_trees",
    "format2_release/fine_tuned_quantity",
    "format2_release/log_scale_with_text",
    "format2_release/mixup_with_folds",
]

# A saved model holds only hashes of the rarer products.
RARE_LEVELS = pd.DataFrame({"product": [f"p{each}" for each in range(400)]})

QUESTIONS = {
    "transform": lambda model, rows: model.transform(rows),
    "predict": lambda model, rows: model.predict(rows),
    "predict_proba": lambda model, rows: model.predict_proba(rows),
    "predict_interval": lambda model, rows: model.predict_interval(rows),
    "predict_interval 60%": lambda model, rows: model.predict_interval(rows, coverage=0.6),
    "predict_quantiles": lambda model, rows: model.predict_quantiles(rows, [0.1, 0.5, 0.9]),
    "predict_set": lambda model, rows: model.predict_set(rows),
    "predict_set 75%": lambda model, rows: model.predict_set(rows, coverage=0.75),
    "predict_set per class": lambda model, rows: model.predict_set(
        rows, coverage=0.75, per_class=True
    ),
    "explain": lambda model, rows: model.explain(rows),
    "explain first class": lambda model, rows: model.explain(rows, target_class=model.classes_[0]),
    "is_like_labeled": lambda model, rows: model.is_like_labeled(rows),
    "onnx_inputs": lambda model, rows: model.onnx_inputs(rows),
    "get_feature_names_out": lambda model, rows: model.get_feature_names_out(),
}
ATTRIBUTES = [
    "baseline_prediction_",
    "classes_",
    "feature_importances_",
    "held_out_scores_",
    "informative_gaps_",
    "share_like_labeled_",
    "teacher_weights_",
]


def load(file):
    return tp.load(file, trusted=[Residual])


def hard_rows(folder):
    """Twelve of the folder's rows as they are, and twelve that are unlike those of the fit.

    The recorded answers are to these rows, so they must never change.
    """
    rows = pd.read_csv(folder / "rows.csv").astype({"items": float})
    changes = [
        {"items": np.nan},
        {"price": np.nan, "shop": np.nan},
        {"weight": np.nan, "budget": np.nan, "day": np.nan, "wait": np.nan},
        {"product": np.nan, "note": np.nan},
        dict.fromkeys(rows, np.nan),
        {"shop": "Oslo"},
        {"product": "q7", "note": "words that no fit has read"},
        {"shop": "Oslo", "items": np.nan},
        {"items": 75},
        {"items": 400},
        {"items": -30, "price": 5000},
        {"weight": "400,0 kg", "budget": "2000k", "day": "17/05/2031", "wait": "300:00"},
    ]
    records = rows.to_dict("records")
    changed = [row | change for row, change in zip(records[12:], changes, strict=True)]
    return pd.DataFrame(records[:12] + changed)


def as_arrays(name, answer):
    """Arrays that load without pickle, by name. The labels of a table get their own."""
    if isinstance(answer, dict):
        parts = {"keys": list(answer)} | {f"[{key}]": value for key, value in answer.items()}
    elif isinstance(answer, pd.DataFrame):
        parts = {"values": answer, "index": answer.index, "columns": answer.columns}
    elif isinstance(answer, pd.Series):
        parts = {"values": answer, "index": answer.index}
    else:
        parts = {"values": answer}
    arrays = {f"{name}/{part}": np.asarray(value) for part, value in parts.items()}
    return {key: np.array(x.tolist()) if x.dtype == object else x for key, x in arrays.items()}


def assert_same(found, recorded):
    """Numbers may differ by the rounding of float32, which depends on the CPU."""
    assert set(found) == set(recorded)
    for key, expected in recorded.items():
        actual = found[key]
        assert (actual.shape, actual.dtype.kind) == (expected.shape, expected.dtype.kind), key
        if expected.dtype.kind != "f" or not expected.size:
            np.testing.assert_array_equal(actual, expected, err_msg=key)
        elif key.startswith("onnx_inputs") and expected.dtype == np.float64:
            # These are cells as they were read. A looser bound would let a date move by hours.
            np.testing.assert_allclose(actual, expected, rtol=1e-12, err_msg=key)
        else:
            # A small entry carries the rounding of its row's largest, or of a typical row's.
            actual, expected = (np.atleast_1d(x) for x in (actual, expected))
            sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
            sizes = sizes.max(axis=tuple(range(1, sizes.ndim)), keepdims=True)
            scales = sizes.clip(min=max(1, np.median(sizes)))
            np.testing.assert_allclose(
                actual / scales, expected / scales, rtol=0, atol=1e-5, err_msg=key
            )


def graph_output(model, rows):
    with tempfile.TemporaryDirectory() as folder:
        model.to_onnx(file := Path(folder) / "model.onnx", levels_from=RARE_LEVELS)
        session = onnxruntime.InferenceSession(file.read_bytes())
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, model.onnx_inputs(rows)), strict=True))


def ask(model, question, rows):
    """The answer as arrays. The rows draw warnings, whose wording is free to change."""
    rows = rows[list(model.feature_names_in_)]
    with warnings.catch_warnings(action="ignore"):
        if question in ATTRIBUTES:
            return as_arrays(question, getattr(model, question))
        return as_arrays(question, (QUESTIONS | {"graph": graph_output})[question](model, rows))


def answers(file):
    """All that the model gives. What it lacks or refuses is printed, to be looked over."""
    model, rows, found = load(file), hard_rows(file.parent), {}
    is_exported = f"{file.parent.name}/{file.stem}" in EXPORTED
    for question in (*QUESTIONS, *ATTRIBUTES, *["graph"] * is_exported):
        try:
            found |= ask(model, question, rows)
        except (AttributeError, ValueError) as error:
            print(f"{file.stem} has no {question}: {error}")
    return {f"{file.stem}/{key}": value for key, value in found.items()}


def main(folder):
    found = {key: x for file in sorted(folder.glob("*.model")) for key, x in answers(file).items()}
    with (folder / "answers.npz").open("xb") as file:
        np.savez_compressed(file, **found)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
