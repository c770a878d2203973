"""The documentation of parameters that several estimators share."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_SECTIONS = {
    "corruption": """\
corruption : {"cutmix", "marginal", "zero", "gaussian"}
    What replaces a hidden value: that of one other row for the whole view; that of a fresh
    row for each column; the column's mean; or itself plus noise.
noise_scale : float
    Standard deviation of that noise. Inert unless `corruption="gaussian"`.""",
    "contrast": """\
reconstruction_weight : float
    Weight of a loss for recovering the row from each view, beside InfoNCE. The thesis has 0.
temperature : float
    InfoNCE's temperature.
projection_size : int
    Width of the head on which InfoNCE is computed. The head is dropped after training.""",
    "passthrough": """\
passthrough : "auto" or bool
    What `transform` returns. False: the embedding alone. True: the encoded input columns,
    then the embedding. "auto": the features that suit a linear head best, which are the binned
    inputs, their principal components, soft clusters, and the last two layers of the encoder.""",
    "training": """\
preprocessor : transformer or None
    Your own front end, in place of the built-in one. It is cloned, fitted without labels, and
    must return finite numbers on a scale near 1.
categorical_features : list of names, positions or bools, or None
    Columns to read as categories whatever they hold. Inert with a `preprocessor`.
numeric_encoding : {"auto", "standard", "piecewise"}
    "standard" gives the network one scaled value for a number. "piecewise" adds up to 8
    piecewise-linear quantile bins. "auto" adds fewer on wide tables, and none past 256 columns.
encoder : torch module, callable or None
    Your own encoder: a module, which is copied, or a function from the input width to one.
hidden_layer_sizes : tuple of int
    Widths of the built-in encoder; the last is the embedding's. Inert with an `encoder`.
learning_rate : float
    AdamW's peak learning rate.
batch_size : int
    Rows in a step.
max_steps : "auto" or int
    Most steps to take. "auto" is 1,000, or 200 passes over the rows if that is fewer.
max_time : float or None
    Most seconds to train for. A fit that this cuts short cannot be repeated exactly.
early_stopping : bool
    Whether to stop once the loss on held-out rows has not fallen for 400 steps. Inert with
    fewer than 500 rows.
precision : {"auto", "float32", "bfloat16"}
    Of the matrix products in training. bfloat16 is used only where the hardware has it
    natively; asking for it elsewhere warns. `transform` always uses float32.
device : "auto", str or torch.device
    "auto" is a CUDA GPU if there is one, and otherwise the CPU.
memory : str, path, joblib.Memory or None
    Where to keep fitted nets, so that the same pretraining runs once. Inert without a
    `random_state`.
random_state : int, RandomState or None
    Seed of the weights, batches and masks.
verbose : int
    Above 0, show a progress bar.""",
    "attributes": """\
preprocessor_ : ColumnTransformer, or a fitted clone of `preprocessor`
    The front end.
layout_ : Layout
    Which source column each output of the front end came from.
net_ : skorch NeuralNet
    The fitted net, with its `history`.
n_steps_ : int
    Number of steps taken.
n_pretraining_rows_ : int
    Number of rows that the front end and the net were given.
n_features_in_ : int
    Number of columns of X.
feature_names_in_ : ndarray of str
    Their names, if all are strings.""",
}


def with_shared_docs(cls: Class) -> Class:
    """Replace each `{section}` line of the class's docstring."""
    if cls.__doc__:
        text = inspect.cleandoc(cls.__doc__)
        for name, section in _SECTIONS.items():
            text = text.replace(f"{{{name}}}", section)
        cls.__doc__ = text
    return cls
