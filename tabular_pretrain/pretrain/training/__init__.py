"""Private: fitting a net once, through `memory` and `checkpoint`."""
