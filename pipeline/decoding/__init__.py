"""From a model's scores to visemes, words and tracks."""
