"""Seeded truncations and byte flips. Each file must give a result or a one-line error, within the caps."""

import faulthandler
import json
import logging
import random
import resource
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import visemic
from visemic.bundled import BUNDLED
from visemic.data.files.archive import read_archive, write_archive
from visemic.data.label_files import read_labels, render_labels
from visemic.data.language.grammar import read_grammar
from visemic.data.language.inventory import Inventory, bundled_inventory
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.ngrams import read_arpa

CASES = 500
MEMORY_BYTES, SECONDS_A_CASE = 3 << 30, 60
TEXTS = {
    "a.align": "0 5000 sil\n5000 12500 bin\n12500 25000 blue\n",
    "a.txt": "We’re at the café,\ngate 8.\n",
    "a.jsgf": "#JSGF V1.0;\ngrammar g;\npublic <a> = [please] (on | /2/ off {x})+ <b>;\n<b> = one | two;\n",
    "lexicon.dict": "zed Z EH1 D\nzoë(2)\t0.5\tZ OW IY\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,500\nANA: Gate 8 (sighs), $5 million.\n",
    "a.arpa": "\\data\\\n\\1-grams:\n-1 go -0.5\n-2 home\n\\2-grams:\n-0.1 go home\n\\end\\\n",
    "visemes.tsv": "viseme\tphonemes\nPP\tb m\nuv\tq\tkk\n",
}


def damaged(content, chance):
    """Headers matter most, so half of the flips fall in the first or last kilobyte."""
    if chance.random() < 0.3:
        return content[: chance.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 3, 20])):
        place = chance.randrange(len(content)) if chance.random() < 0.5 else chance.randrange(-1000, 1000)
        changed[place % len(content)] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
    return changed


def decode(path, **settings):
    track = visemic.decode(path, cache=False, **settings)
    edges = [0, *(edge for each in track.timeline() for edge in (each.start, each.end)), track.duration]
    assert edges[::2] == edges[1::2] and all(a <= b for a, b in pairwise(edges))
    assert all(0 <= viseme.confidence <= 1 for viseme in track)


def prepare(path):
    """The folder has the file's name, so that a refusal of either names it."""
    (footage := path.parent / f"in-{path.name}").mkdir()
    shutil.copy(path, footage)
    visemic.prepare(footage, footage / "corpus", jobs=1, cache=False)


def enrol(path):
    (phrase := path.parent / f"in-{path.name}" / "yes").mkdir(parents=True)
    shutil.copy(path, phrase)
    visemic.enrol(phrase.parent, jobs=1, cache=False)


def read(folder, path):
    labels = partial(read_labels, inventory=bundled_inventory())
    readers = {".align": labels, ".txt": labels, ".TextGrid": labels, ".jsgf": read_grammar}
    readers |= {".dict": Lexicon.read, ".tsv": Inventory.read, ".json": visemic.load_track}
    readers |= {".srt": labels, ".arpa": read_arpa}
    if path.suffix == ".npz":
        decode(folder / ("a.wav" if "audio" in path.name else "a.mp4"), model=path)
    elif path.suffix in readers:
        readers[path.suffix](path)
    else:
        uses = [decode, partial(decode, medium="both"), decode, prepare, enrol]
        uses[int(path.name.partition("-")[0]) // len(list(folder.glob("*.*"))) % len(uses)](path)


def flips(folder, cases, first=0):
    originals = sorted(path for path in folder.iterdir() if path.is_file())
    for number in range(first, first + cases):
        original = originals[number % len(originals)]
        (path := folder / "damaged" / f"{number}-{original.name}").write_bytes(
            damaged(original.read_bytes(), random.Random(number))
        )
        yield path


def misshapen_models(folder, _cases):
    """Checksums catch a flip, so these are whole files in which one array is a row or column short."""
    for medium, original in BUNDLED.items():
        header, arrays = read_archive(original)
        for name, array in arrays.items():
            for axis in {0, array.ndim - 1} if array.size else ():
                path = folder / "damaged" / f"{medium}-{name}-{axis}.npz"
                members = arrays | {name: np.delete(array, 0, axis)}
                np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **members)
                yield path


def run_capped(source, folder, *numbers):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    logging.getLogger("visemic").addHandler(logging.NullHandler())
    (folder / "damaged").mkdir(exist_ok=True)
    for path in source(folder, *numbers):
        print(path.name, end=" ", flush=True)
        faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
        try:
            read(folder, path)
            print("read")
        except visemic.VisemicError as error:
            assert path.name in str(error) and len(str(error).splitlines()) == 1, error
            print("refused")
        path.unlink()


def in_a_child(source, folder):
    child = subprocess.run(
        [sys.executable, __file__, source.__name__, folder, str(CASES)], capture_output=True, text=True
    )
    assert (child.returncode, child.stderr) == (0, ""), child.stdout[-80:]
    return Counter(line.split()[-1] for line in child.stdout.splitlines())


def make_originals(folder, encode, said):
    from visemic.synthetic.voice import say, write_wav

    frames = said.frames[6:14]
    for name, codec in {
        "a.mp4": "libx264",
        "a.mkv": "libx265",
        "a.ts": "libx264",
        "a.mpg": "mpeg1video",
    }.items():
        encode(folder / name, frames, codec=codec, **({} if name == "a.mpg" else {"tone": 0}))
    encode(folder / "a.avi", frames, codec="mpeg4")
    encode(folder / "a.webm", frames, codec="libvpx-vp9")
    write_wav(folder / "a.wav", say(["zoo"])[0])
    for medium, path in BUNDLED.items():
        shutil.copy(path, folder / f"{medium}.npz")
    visemic.decode(folder / "a.mp4").save(folder / "a.json")
    for name, text in (TEXTS | {"a.TextGrid": render_labels(said.labels, said.duration)}).items():
        (folder / name).write_text(text)


def test_500_damaged_files(encode, said, tmp_path):
    make_originals(tmp_path, encode, said)
    outcomes = in_a_child(flips, tmp_path)
    assert outcomes.total() == CASES and min(outcomes["read"], outcomes["refused"]) > 100


def test_a_model_whose_arrays_do_not_fit_never_crashes(encode, said, tmp_path):
    make_originals(tmp_path, encode, said)
    outcomes = in_a_child(misshapen_models, tmp_path)
    assert outcomes["refused"] > 3 * outcomes["read"]


def test_a_model_of_another_version_is_refused(clips, tmp_path, cli):
    write_archive(tmp_path / "new.npz", {"format": 99}, {})
    result = cli("decode", clips / "00.mp4", "--model", tmp_path / "new.npz")
    assert result.code == 1 and "model format 99" in result.err


if __name__ == "__main__":
    run_capped(globals()[sys.argv[1]], Path(sys.argv[2]), *map(int, sys.argv[3:]))
