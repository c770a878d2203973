"""Everything that depends on the kind of target: classes, or a quantity. Start from `Target`."""
