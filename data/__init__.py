"""Tracks, inventories, lexicons, corpora, file formats and errors."""
