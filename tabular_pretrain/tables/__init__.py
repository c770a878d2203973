"""Private: from a user's table to one compact float32 array. No torch."""
