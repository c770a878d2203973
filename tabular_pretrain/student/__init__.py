"""The network that learns the teachers' answers, and is kept."""
