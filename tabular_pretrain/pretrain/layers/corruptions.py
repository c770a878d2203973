"""What takes the place of a hidden value."""

from collections.abc import Callable

import torch
from torch import Tensor

from .inputs import InputEncoding
from .masks import coarse_uniform


def corrupt(
    clean: Tensor,
    hidden: Tensor,
    corruption: str,
    noise_scale: float = 1.0,
    spread: Callable[[Tensor], Tensor] = lambda by_column: by_column,
) -> Tensor:
    """Return corrupted views of a batch, differentiably in `hidden`.

    Parameters
    ----------
    clean : (n, n_units), which also lends the replacement values
    hidden : (n_views * n, n_columns), from 0 for shown to 1 for hidden
    spread : maps (m, n_columns) to (m, n_units)

    Returns
    -------
    (n_views * n, n_units)
    """
    n_rows, n_units = clean.shape
    weight = spread(hidden).to(clean.dtype).view(-1, n_rows, n_units)
    if corruption == "zero":
        views = torch.addcmul(clean, weight, clean, value=-1)
    elif corruption == "gaussian":
        views = torch.addcmul(clean, weight, torch.randn_like(weight), value=noise_scale)
    else:
        donated = _donated(clean, hidden, corruption, spread)
        views = torch.lerp(clean, donated.view_as(weight), weight)
    return views.flatten(0, 1)


def _donated(
    rows: Tensor, hidden: Tensor, corruption: str, spread: Callable[[Tensor], Tensor]
) -> Tensor:
    """For each view, one other row; or each column from a row of its own."""
    if corruption == "cutmix":
        return rows.index_select(0, torch.randint(len(rows), (len(hidden),), device=rows.device))
    donors = coarse_uniform(len(hidden), hidden.shape[1], rows).mul_(len(rows))
    return rows.gather(0, spread(donors).long())


def corrupted_inputs(
    inputs: InputEncoding, rows: Tensor, hidden: Tensor, corruption: str, noise_scale: float = 1.0
) -> Tensor:
    """`corrupt` of the inputs of compact rows: (n, n_slots) -> (n_views * n, n_units).

    Values change rows before they are expanded, while there are several times fewer of them.
    """
    if corruption in ("zero", "gaussian"):
        return corrupt(inputs(rows), hidden, corruption, noise_scale, inputs.spread)
    return inputs(corrupt(rows, hidden, corruption, spread=inputs.spread_over_slots))


def softly_corrupted_inputs(
    inputs: InputEncoding, rows: Tensor, hidden: Tensor, corruption: str, noise_scale: float = 1.0
) -> Tensor:
    """The same for masks that lie between 0 and 1, or need a gradient: codes cannot be mixed."""
    clean = inputs(rows)
    if corruption in ("zero", "gaussian"):
        return corrupt(clean, hidden, corruption, noise_scale, inputs.spread)
    weight = inputs.spread(hidden).view(-1, *clean.shape)
    donated = inputs(_donated(rows, hidden, corruption, inputs.spread_over_slots))
    return torch.lerp(clean, donated.view_as(weight), weight).flatten(0, 1)
