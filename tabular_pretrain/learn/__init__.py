"""Which labelled rows may judge which model, and what they showed."""
