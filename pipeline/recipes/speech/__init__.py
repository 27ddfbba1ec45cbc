"""The bundled English speech model: its sound, its training and its measures."""
