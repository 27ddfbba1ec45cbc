"""Visemes from the picture: the lip model, its recipes and its training."""
