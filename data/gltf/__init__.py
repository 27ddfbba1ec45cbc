"""glTF 2.0: its files, the shapes of an avatar in one, and a simple head of our own."""
