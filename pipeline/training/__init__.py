"""Fitting models. `lips` and `speech` keep like files under like names."""
