"""The Blender add-on's menu entry and its options. In the zip, this file is the package's `__init__.py`."""

import sys
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

bl_info = {
    "name": "visemic lip sync",
    "description": "Key a visemic track onto shape keys, and add its sound",
    "blender": (3, 4, 0),
    "location": "File > Import > visemic Track",
    "category": "Import-Export",
}

_LIBRARIES = str(Path(__file__).with_name("libraries"))
_RIGS = [
    ("guess", "Guess", "Choose by the names of the shape keys"),
    ("arkit", "ARKit", "jawOpen, mouthPucker and so on"),
    ("oculus", "Oculus or Ready Player Me", "viseme_PP, viseme_aa and so on"),
    ("vrm", "VRM", "The five vowels"),
    ("rhubarb", "Rhubarb", "A to H, and X"),
]
_PROPERTIES = {
    "filter_glob": StringProperty(default="*.json;*.TextGrid;*.eaf;*.csv;*.tsv", options={"HIDDEN"}),
    "rig": EnumProperty(name="Rig", items=_RIGS),
    "table": StringProperty(name="Own table", description="The path of a rig of your own, as CSV or TSV"),
    "start_frame": IntProperty(name="Start frame", default=1),
    "add_sound": BoolProperty(name="Add the sound", default=True),
}


class ImportTrack(bpy.types.Operator, ImportHelper):
    """Key a visemic track onto the shape keys of the selected objects and their children."""

    bl_idname = "import_anim.visemic"
    bl_label = "Import visemic Track"
    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012
    # Blender reads an operator's options from its annotations.
    __annotations__ = _PROPERTIES

    def invoke(self, context: Any, event: Any) -> set[str]:
        """Offer to start the line at the playhead."""
        self.start_frame = context.scene.frame_current
        return ImportHelper.invoke(self, context, event)

    def execute(self, context: Any) -> set[str]:
        """Import the chosen file, or say in one line why not."""
        from visemic.data.errors import VisemicError

        from .keying import import_track

        rig = bpy.path.abspath(self.table) or (None if self.rig == "guess" else self.rig)
        path = Path(bpy.path.abspath(self.filepath))
        try:
            for level, line in import_track(context, path, rig, self.start_frame, self.add_sound):
                self.report({level}, line)
        except VisemicError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def _menu_entry(menu: Any, _context: Any) -> None:
    menu.layout.operator(ImportTrack.bl_idname, text="visemic Track")


def register() -> None:
    """Blender calls this when the add-on is switched on."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise RuntimeError("visemic needs a Blender with Python 3.11 or later, as 4.1 and later have")
    sys.path.append(_LIBRARIES)
    bpy.utils.register_class(ImportTrack)
    bpy.types.TOPBAR_MT_file_import.append(_menu_entry)


def unregister() -> None:
    """Blender calls this when the add-on is switched off."""
    bpy.types.TOPBAR_MT_file_import.remove(_menu_entry)
    bpy.utils.unregister_class(ImportTrack)
    sys.path.remove(_LIBRARIES)
