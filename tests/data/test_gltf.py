"""Our glTF, read back by hand and checked by Khronos's validator, which Node finds through NODE_PATH."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pytest

from visemic.data.errors import InputError, UsageError
from visemic.data.gltf.document import VERTICES, Document
from visemic.data.rigs import load_rig
from visemic.data.segments import Viseme
from visemic.data.track import Track

SAID = Viseme(0, 0.2, 0, "sil"), Viseme(0.2, 0.3, 1, "PP"), Viseme(0.3, 0.7, 10, "aa", 1, 0.5)
TRACK = Track("lines/ma.wav", 1, (*SAID, Viseme(0.7, 1, 0, "sil")))
TIMES = np.arange(31) / 30
VALIDATE = """
const validator = require("gltf-validator"), read = require("fs").readFileSync;
Promise.all(process.argv.slice(1).map(file => validator.validateBytes(new Uint8Array(read(file)))))
  .then(reports => console.log(JSON.stringify(reports.flatMap(report => report.issues.messages))));
"""


def write_avatar(path, meshes, **fields):
    """One triangle for each list of target names, with all weights at 0.25 and an idle animation."""
    document = Document(
        {"asset": {"version": "2.0"}, "scenes": [{"nodes": list(range(len(meshes)))}], **fields}
    )
    points = document.add_array(np.eye(3), VERTICES)
    for names in meshes:
        primitive = {"attributes": {"POSITION": points}, "targets": [{"POSITION": points}] * len(names)}
        mesh = {"primitives": [primitive], "weights": [0.25] * len(names), "extras": {"targetNames": names}}
        document.add("nodes", {"mesh": document.add("meshes", mesh)})
    sampler = {"input": document.add_array(np.arange(3)), "output": document.add_array(np.eye(3))}
    channel = {"sampler": 0, "target": {"node": 0, "path": "translation"}}
    document.add("animations", {"name": "idle", "samplers": [sampler], "channels": [channel]})
    path.write_bytes(document.as_binary())
    return path


def opened(path):
    """Give the JSON, the buffer, and each node's (frames, targets) weights in the last animation."""
    content = path.read_bytes()
    (size,) = struct.unpack_from("<I", content, 12)
    tree, buffer = json.loads(content[20 : 20 + size]), content[28 + size :]

    def array(number):
        accessor = tree["accessors"][number]
        return np.frombuffer(
            buffer, "<f4", accessor["count"], tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
        )

    animation, weights = tree["animations"][-1], {}
    for channel in animation["channels"]:
        sampler = animation["samplers"][channel["sampler"]]
        weights[channel["target"]["node"]] = array(sampler["output"]).reshape(
            len(array(sampler["input"])), -1
        )
    return tree, buffer, weights


def curve(rig, shape):
    return load_rig(rig).curves(TRACK, TIMES)[:, load_rig(rig).shapes.index(shape)]


def vrm_of(version):
    """`aa` is half of the second target, whatever that is called."""
    if version == 0:
        groups = [
            {"presetName": "a", "binds": [{"mesh": 1, "index": 1, "weight": 50}]},
            {"presetName": "joy"},
        ]
        return {
            "extensionsUsed": ["VRM"],
            "extensions": {"VRM": {"blendShapeMaster": {"blendShapeGroups": groups}}},
        }
    preset = {"aa": {"morphTargetBinds": [{"node": 1, "index": 1, "weight": 0.5}]}}
    return {"extensionsUsed": ["VRMC_vrm"], "extensions": {"VRMC_vrm": {"expressions": {"preset": preset}}}}


def test_an_avatar_is_copied_whole_and_only_its_speech_shapes_move(tmp_path):
    meshes = [["eyeBlinkLeft", "JawOpen", "mouthPress_L"], ["frown"], ["jawOpen"]]
    avatar = write_avatar(tmp_path / "me.glb", meshes)
    before = avatar.read_bytes()
    for name in ("first.glb", "a.glb"):
        TRACK.save(tmp_path / name, avatar=avatar)
    (old, old_buffer, _), (new, new_buffer, weights) = opened(avatar), opened(tmp_path / "a.glb")
    assert avatar.read_bytes() == before and new_buffer.startswith(old_buffer)
    assert [each["name"] for each in new["animations"]] == ["idle", "ma"] and new["meshes"] == old["meshes"]
    jaw, press = curve("arkit", "jawOpen"), curve("arkit", "mouthPressLeft")
    assert weights.keys() == {0, 2} and jaw.max() > 0.3
    assert np.allclose(weights[0].T, [np.full(31, 0.25), jaw, press]) and np.allclose(weights[2].T, jaw)
    with pytest.raises(InputError, match="is an input"):
        TRACK.save(avatar, avatar=avatar)


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_speaks_through_its_own_expressions(tmp_path, version):
    avatar = write_avatar(tmp_path / "me.vrm", [["hair"], ["Fcl_MTH_A", "26"]], **vrm_of(version))
    TRACK.save(tmp_path / "a.vrm", avatar=avatar)
    tree, _, weights = opened(tmp_path / "a.vrm")
    assert tree["extensions"] == vrm_of(version)["extensions"]
    assert np.allclose(weights[1].T, [np.full(31, 0.25), curve("vrm", "aa") / 2])
    with pytest.raises(UsageError, match="only a VRM avatar"):
        TRACK.save(tmp_path / "b.vrm")
    with pytest.raises(UsageError, match="is the name of a model"):
        TRACK.save(avatar, format="vrm")


def test_an_avatar_with_its_own_names_needs_its_own_table(tmp_path, caplog):
    avatar = write_avatar(tmp_path / "me.glb", [["Gape", "Grin"]])
    with pytest.raises(InputError, match=r"morph targets \(Gape, Grin\) fit no rig"):
        TRACK.save(tmp_path / "a.glb", avatar=avatar)
    (table := tmp_path / "mine.tsv").write_text("viseme\tGape\tGrim\naa\t1\t0\nih\t0\t1\n")
    TRACK.save(tmp_path / "a.glb", avatar=avatar, rig=table)
    assert opened(tmp_path / "a.glb")[2][0].max(axis=0).tolist() == [0.5, 0.25]
    assert "has no morph target named 'Grim'" in caplog.text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b'{"asset": {}}', "is not binary glTF 2.0"),
        (lambda content: content[:-20], "is damaged or cut short"),
        (lambda content: content[:14], "is damaged or cut short"),
        (lambda content: content.replace(b'"mesh":0', b'"mesh":7'), "meshes or expressions are damaged"),
        (lambda content: content.replace(b"targetNames", b"somethingIs"), "has no named morph targets"),
    ],
)
def test_an_avatar_that_cannot_speak_gets_one_line(tmp_path, damage, cause):
    avatar = write_avatar(tmp_path / "me.glb", [["jawOpen"]])
    avatar.write_bytes(damage(avatar.read_bytes()))
    with pytest.raises(InputError, match=cause):
        TRACK.save(tmp_path / "a.glb", avatar=avatar)
    assert not (tmp_path / "a.glb").exists()


def test_khronos_validator_finds_no_fault(tmp_path):
    probe = ["node", "-e", "require.resolve('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs Node, and npm's gltf-validator on NODE_PATH")
    TRACK.save(tmp_path / "own.glb")
    TRACK.save(tmp_path / "own.gltf", fps=24)
    Track("", 0, ()).save(tmp_path / "empty.glb")
    TRACK.save(tmp_path / "twice.glb", avatar=tmp_path / "own.glb")
    TRACK.save(tmp_path / "a.glb", avatar=write_avatar(tmp_path / "me.glb", [["jawOpen", "x"], ["jawOpen"]]))
    TRACK.save(tmp_path / "a.vrm", avatar=write_avatar(tmp_path / "me.vrm", [["x"], ["y", "z"]], **vrm_of(1)))
    run = subprocess.run(["node", "-e", VALIDATE, *tmp_path.glob("[!.]*")], capture_output=True, check=True)
    assert {issue["code"] for issue in json.loads(run.stdout)} <= {"UNSUPPORTED_EXTENSION"}
