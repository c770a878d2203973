"""The sizes beyond which a fit or a load is refused, before it runs out of memory."""

MAX_COLUMNS = 10_000  # the covariance matrix of so many columns takes 800 MB
MAX_ENCODED_WIDTH = 20_000  # the same concern, after categories are expanded to one-hot levels
MAX_CLASSES = 1000  # a target with more is most likely a quantity or an identifier
MAX_UNPACKED_BYTES = 4_000_000_000  # a small compressed file could otherwise fill the memory


def check_limit(size: int, limit: int, what: str, remedy: str) -> None:
    """Raise a ValueError if `size` exceeds `limit`. `what` is a phrase with {} for the size."""
    if size > limit:
        raise ValueError(f"{what.format(f'{size:,}')}, but the limit is {limit:,}. {remedy}")
