"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Medium(StrEnum):
    """The choices of --from."""

    video = "video"
    audio = "audio"
    both = "both"


CorpusFolder = Annotated[Path, Argument(metavar="CORPUS", help="A folder of media, one subfolder a talker.")]
Clips = Annotated[Path | None, Option(metavar="LIST", help="Use only these clips, one talker/clip a line.")]
ModelFile = Annotated[Path | None, Option("--model", metavar="FILE", help="Instead of the bundled model.")]
From = Annotated[
    Medium | None, Option("--from", help="Default: the picture if there is one, else the sound.")
]
GrammarFile = Annotated[Path | None, Option("--grammar", metavar="FILE", help="JSGF, or one phrase a line.")]
Transcribe = Annotated[bool, Option("--transcribe", help="Take the words from Whisper, which is an extra.")]
Whisper = Annotated[str | None, Option(metavar="NAME|DIR", help="Transcribe with this Whisper model.")]
LanguageModel = Annotated[Path | None, Option(metavar="FILE", help="Search the words of this ARPA file.")]
Free = Annotated[bool, Option("--free", help="Search no words. For sound it is quicker, and less accurate.")]
LexiconFile = Annotated[Path | None, Option("--lexicon", metavar="FILE", help="More pronunciations.")]
Hold = Annotated[float | None, Option(metavar="SECONDS", help="The shortest Rhubarb shape.")]
Shapes = Annotated[str | None, Option(metavar="GHX|none", help="Which of Rhubarb's extended shapes to use.")]
Rig = Annotated[str | None, Option(metavar="NAME|FILE", help="The shapes of curves and gltf.")]
Avatar = Annotated[Path | None, Option(metavar="FILE", help="Animate a copy of this .glb or .vrm.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, metavar="N", help="Default: one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
Force = Annotated[
    bool, Option("--force", help="Replace files that visemic did not write, or that were edited.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
