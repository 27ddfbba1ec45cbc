"""Visemes from the sound: the acoustic model and its training."""
