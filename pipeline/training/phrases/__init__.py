"""Enrolling one person's phrases."""
