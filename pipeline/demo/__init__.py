"""A drawn talker, for demonstrations, previews and tests."""
