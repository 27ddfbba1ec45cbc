"""What every job runs on: recordings, the cache, workers and output paths."""
