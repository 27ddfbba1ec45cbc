"""The jobs behind the commands that are more than one call of the API."""
