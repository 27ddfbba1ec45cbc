"""The version of each cached stage. Raise one whenever that stage's output changes.

A cache key takes in the versions of its stage and of all before it, so no other number needs raising.
They stand here, apart from the code, because a cached track must be found without importing any stage.
"""

VERSIONS = {
    "mouths": 3,
    "normalised": 2,
    "encoder": 2,
    "pca": 1,
    "symbols": 1,
    "bands": 1,
    "cepstra": 3,
    "tracks": 5,
    "phones": 2,
    "cuts": 1,
    "checkpoints": 1,
}
