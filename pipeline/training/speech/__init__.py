"""Training and adapting speech models."""
