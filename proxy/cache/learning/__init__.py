"""Learning from the model's answers which questions are the same."""
