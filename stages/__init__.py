"""One file a step, from frames or samples to features or symbols."""
