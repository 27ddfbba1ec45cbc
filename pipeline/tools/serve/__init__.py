"""The local page that learns a person's phrases from their camera, and speaks them."""
