"""The two kinds of model, for inference only, and the file that holds either."""
