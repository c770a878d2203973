"""Which rows of many row groups to read."""

import math

import numpy as np

_MIN_GROUPS = 64  # so that a sample spans the range of a sorted table


def draw_rows(group_sizes: np.ndarray, n_rows: int, n_to_scan: int, seed: int) -> np.ndarray:
    """Sorted positions of up to `n_rows` rows, each about as likely as any other.

    A row group must be decoded whole, so only groups that hold about `n_to_scan` rows take part.
    They are spread evenly from the first row to the last, in case the table is sorted.
    """
    rng, total = np.random.default_rng(seed), int(group_sizes.sum())
    if n_rows >= total:
        return np.arange(total)
    n_groups = max(_MIN_GROUPS, math.ceil(len(group_sizes) * n_to_scan / total))
    if n_groups >= len(group_sizes):
        return np.sort(rng.choice(total, n_rows, replace=False, shuffle=False))
    ends = group_sizes.cumsum()
    # Stratified sampling of the groups, in proportion to their size. They share the rows evenly.
    hit = ends.searchsorted(
        (np.arange(n_groups) + rng.random(n_groups)) * total / n_groups, "right"
    )
    groups, quotas = np.unique(np.resize(rng.permutation(hit), n_rows), return_counts=True)
    drawn = [
        end - size + rng.choice(size, min(quota, size), replace=False)
        for end, size, quota in zip(ends[groups], group_sizes[groups], quotas, strict=True)
    ]
    return np.sort(np.concatenate(drawn))
