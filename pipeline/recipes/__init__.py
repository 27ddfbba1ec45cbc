"""How the bundled models and the README's picture are made. This folder is not in the wheel."""
