"""What takes the place of a hidden value."""

from collections.abc import Callable

import torch
from torch import Tensor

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
    elif corruption == "cutmix":
        donors = torch.randint(n_rows, (len(hidden),), device=clean.device)
        views = torch.lerp(clean, clean.index_select(0, donors).view_as(weight), weight)
    else:
        donors = coarse_uniform(len(hidden), hidden.shape[1], clean).mul_(n_rows).long()
        views = torch.lerp(clean, clean.gather(0, spread(donors)).view_as(weight), weight)
    return views.flatten(0, 1)
