"""HMMs, boosting, tying and search. Everything here sees arrays, never paths."""
