"""The add-on and our glTF, in a real Blender with no window."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.synthetic.voice import say, write_wav
from visemic.tools.blender import write_add_on

pytestmark = pytest.mark.skipif(not shutil.which("blender"), reason="needs Blender on PATH")

IN_BLENDER = """
import json, bpy

def sampled(object, frames):
    rows = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        graph = bpy.context.evaluated_depsgraph_get()
        keys = object.data.shape_keys.evaluated_get(graph).key_blocks[1:]
        points = object.evaluated_get(graph).data.vertices
        gap = (points[lips[0]].co - points[lips[1]].co).length if object.name == "Mouth" else 0
        rows.append({"gap": gap, **{key.name: key.value for key in keys}})
    return {name: [row[name] for row in rows] for name in rows[0]}

def character(name, shapes, parent=None):
    bpy.ops.mesh.primitive_cube_add()
    object = bpy.context.object
    object.name, object.parent = name, parent
    for shape in ["Basis", *shapes]:
        object.shape_key_add(name=shape).value = 0
    return object

def select(object):
    bpy.ops.object.select_all(action="DESELECT")
    object.select_set(True)

bpy.ops.preferences.addon_install(filepath="./visemic.zip")
bpy.ops.preferences.addon_enable(module="visemic")
scene, results = bpy.context.scene, {}
scene.render.fps = 24
frames = range(len(open("out/line.arkit.csv").readlines()) - 1)

head = character("Head", ["JawOpen", "mouthPucker", "mouthPress_L", "eyeBlinkLeft"])
teeth = character("Teeth", ["jawOpen"], head)
head.data.shape_keys.key_blocks["eyeBlinkLeft"].value = 0.5
select(head)
for file in ("out/wrong.json", "out/line.TextGrid"):
    bpy.ops.import_anim.visemic(filepath=file, start_frame=11)
for object in (head, teeth):
    results[object.name.lower()] = sampled(object, [11 + frame for frame in frames])
results["sounds"] = [(strip.sound.filepath, strip.frame_start) for strip in scene.sequence_editor.sequences]

select(character("Stranger", ["Gape"]))
try:
    bpy.ops.import_anim.visemic(filepath="out/line.TextGrid")
except RuntimeError as error:
    results["refusal"] = str(error)
bpy.ops.import_anim.visemic(filepath="out/line.TextGrid", table="mine.csv", start_frame=0, add_sound=False)
results["stranger"] = sampled(bpy.data.objects["Stranger"], frames)

# Blender 3.4's own way of shading needs an older NumPy than Debian's.
bpy.ops.import_scene.gltf(filepath="out/line.glb", import_shading="SMOOTH")
mouth = bpy.data.objects["Mouth"]
resting, gaping = (mouth.data.shape_keys.key_blocks[name].data for name in ("Basis", "viseme_aa"))
material = mouth.data.materials.find("lips")
points = {point for face in mouth.data.polygons if face.material_index == material for point in face.vertices}
middle = [point for point in sorted(points) if abs(resting[point].co.x) < 1e-6]
upper = [point for point in middle if gaping[point].co.z > resting[point].co.z - 0.01]
lower = [point for point in middle if point not in upper]
_, *lips = min(((resting[a].co - resting[b].co).length, a, b) for a in upper for b in lower)
results["gltf"] = sampled(mouth, frames)
json.dump(results, open("results.json", "w"))
"""


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """The track names its sound from the folder above it, as `decode lines -o out` leaves it."""
    folder = tmp_path_factory.mktemp("studio")
    sound, said = say(["my", "father", "bought", "a", "moon", "map"])
    write_wav(folder / "lines/line.wav", sound)
    visemes = tuple(replace(viseme, intensity=0.5 + n % 5 / 10) for n, viseme in enumerate(said.visemes))
    track = visemic.Track("lines/line.wav", visemes[-1].end, visemes, evidence="audio")
    replace(track, visemes=(visemic.Viseme(0, track.duration, 10, "aa"),)).save(folder / "out/wrong.json")
    track.save(folder / "out/line.TextGrid")
    for suffix in (".arkit.csv", ".oculus.csv", ".glb"):
        track.save(folder / f"out/line{suffix}", fps=24)
    (folder / "mine.csv").write_text("viseme,Gape\naa,1\n")
    write_add_on(folder / "visemic.zip")
    (folder / "script.py").write_text(IN_BLENDER)
    # Debian's Blender takes the first Python on PATH for its own.
    homes = {"PATH": os.defpath, "HOME": str(folder), "BLENDER_USER_SCRIPTS": str(folder / "scripts")}
    command = [shutil.which("blender"), "--background", "--python-exit-code", "1", "--python", "script.py"]
    run = subprocess.run(command, cwd=folder, env=homes, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    closures = [round(12 * (viseme.start + viseme.end)) for viseme in track if viseme.name == "PP"]
    assert len(closures) == 5
    return folder, json.loads((folder / "results.json").read_text()), closures


def curves(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_the_add_on_guesses_the_rig_and_keys_our_curves(studio):
    folder, results, closures = studio
    ours, head = curves(folder / "out/line.arkit.csv"), results["head"]
    for key, shape in {
        "JawOpen": "jawOpen",
        "mouthPucker": "mouthPucker",
        "mouthPress_L": "mouthPressLeft",
    }.items():
        assert head[key] == pytest.approx(ours[shape], abs=0.001) and max(head[key]) > 0.2
    assert results["teeth"]["jawOpen"] == head["JawOpen"] and set(head["eyeBlinkLeft"]) == {0.5}
    assert [head["JawOpen"][frame] for frame in closures] == [0] * 5


def test_the_add_on_adds_the_sound_once(studio):
    folder, results, _ = studio
    assert results["sounds"] == [[str(folder / "lines/line.wav"), 11]]


def test_unknown_shape_keys_need_a_table(studio):
    folder, results, _ = studio
    assert "The shape keys (Gape) do not fit" in results["refusal"]
    assert results["stranger"]["Gape"] == pytest.approx(
        curves(folder / "out/line.oculus.csv")["viseme_aa"], abs=0.001
    )


def test_the_gltf_opens_with_our_curves_and_its_lips_meet(studio):
    folder, results, closures = studio
    ours, shown = curves(folder / "out/line.oculus.csv"), results["gltf"]
    for name in ours.dtype.names[1:]:
        assert shown[name] == pytest.approx(ours[name], abs=0.001)
    assert max(shown["gap"][frame] for frame in closures) < 1e-5 and max(shown["gap"]) > 0.015
