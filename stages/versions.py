"""The version of each cached stage. Raise one whenever that stage's output changes.

A cache key takes in the versions of its stage and of all before it, so no other number needs raising.
They stand here, apart from the code, because a cached track must be found without importing any stage.
"""

VERSIONS = {
    "mouths": 2,
    "normalised": 1,
    "encoder": 1,
    "pca": 1,
    "symbols": 1,
    "cepstra": 2,
    "bands": 1,
    "tracks": 2,
    "phones": 1,
}
