"""Compile the kernels that decoding needs, so that the first real run does not wait for them.

Given a wheel of mediapipe 0.10.21, it first takes the face models from that.
"""

import sys
from pathlib import Path

import numpy as np

import visemic
from visemic.stages.face_models import keep_from_wheel
from visemic.synthetic import draw_utterance

if __name__ == "__main__":
    for wheel in sys.argv[1:]:
        keep_from_wheel(Path(wheel))
    visemic.decode(draw_utterance("we").frames, fps=25)
    visemic.decode(np.zeros(16_000), sample_rate=16_000)
