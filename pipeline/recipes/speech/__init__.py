"""The bundled English speech model: its sound, its teacher, its training and its measures."""
