"""Compile the kernels that decoding needs, so that the first real run does not wait for them."""

import numpy as np

import visemic
from visemic.synthetic import draw_utterance

if __name__ == "__main__":
    visemic.decode(draw_utterance("we").frames, fps=25)
    visemic.decode(np.zeros(16_000), sample_rate=16_000)
