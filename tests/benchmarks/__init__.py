"""Timings and comparisons with peers, which `visemic reproduce` runs in a checkout."""
