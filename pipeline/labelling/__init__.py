"""What was said in a corpus's clips, and how well a model reads it."""
