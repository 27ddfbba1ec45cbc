"""The drawn talker: synthetic video with true labels. Scores on it say nothing of accuracy on people."""

from visemic.synthetic.corpus import OTHER_WORDS, PAPER_ITEMS, DrawnCorpus, draw_corpus, write_video
from visemic.synthetic.face import MOUTHS, Looks, Mouth, Pose, draw_face
from visemic.synthetic.motion import DrawnUtterance, animate, draw_utterance, plan_speech

__all__ = [
    "MOUTHS",
    "OTHER_WORDS",
    "PAPER_ITEMS",
    "DrawnCorpus",
    "DrawnUtterance",
    "Looks",
    "Mouth",
    "Pose",
    "animate",
    "draw_corpus",
    "draw_face",
    "draw_utterance",
    "plan_speech",
    "write_video",
]
