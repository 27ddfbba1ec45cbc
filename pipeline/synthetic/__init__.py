"""The drawn talker: synthetic video with true labels. Scores on it say nothing of accuracy on people."""

from visemic.demo.corpus import OTHER_WORDS, PAPER_ITEMS, DrawnCorpus, draw_corpus, write_video
from visemic.demo.face import MOUTHS, Looks, Mouth, Pose, draw_face
from visemic.demo.motion import Utterance, animate, draw_utterance, plan_speech

__all__ = [
    "MOUTHS",
    "OTHER_WORDS",
    "PAPER_ITEMS",
    "DrawnCorpus",
    "Looks",
    "Mouth",
    "Pose",
    "Utterance",
    "animate",
    "draw_corpus",
    "draw_face",
    "draw_utterance",
    "plan_speech",
    "write_video",
]
