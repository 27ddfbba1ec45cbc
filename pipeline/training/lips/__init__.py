"""Training and adapting lip models."""
