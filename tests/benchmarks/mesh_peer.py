# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["av", "mediapipe==0.10.21"]
# ///
"""The video peer, as its users run it: decode each file, and give every frame to MediaPipe's face mesh.

uv run mesh_peer.py mesh|decode FILE...

The last mediapipe that holds its own models needs an older Python, so this runs in an environment of its own.
"""

import sys

import av


def main(job, *paths):
    if job == "mesh":
        from mediapipe.python.solutions.face_mesh import FaceMesh

        mesh = FaceMesh()
    for path in paths:
        with av.open(path) as container:
            for frame in container.decode(video=0):
                if job == "mesh":
                    mesh.process(frame.to_ndarray(format="rgb24"))


if __name__ == "__main__":
    main(*sys.argv[1:])
