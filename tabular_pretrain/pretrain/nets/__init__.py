"""The skorch nets: one training loop, and one subclass for each pretext task."""
