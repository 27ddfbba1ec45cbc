"""Visemes, words and sentences: inventories, lexicons and grammars."""
