"""The front end, which turns a user's table into one float32 array. It needs no torch."""
