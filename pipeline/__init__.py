"""Time-stamped MPEG-4 visemes from talking-face video or from speech sound."""
