"""scikit-learn's fitted objects as JSON, through skops and a fixed list of types. Loading runs no stored code."""

import base64
import io
import json
import zlib
from importlib.metadata import version
from itertools import count
from typing import Any
from zipfile import ZipFile

import numpy as np

from fleetrisk.errors import FleetriskError

TRUSTED = frozenset(
    {
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.tree._tree.Tree",
    }
)
"""Besides those that skops trusts itself: scikit-learn's own estimators, arrays and plain values."""
_SCHEMA = "schema.json"


class UnstorableError(FleetriskError):
    """The model holds objects that only pickle could restore."""


class StaleModelError(FleetriskError):
    """scikit-learn does not promise that another release's fitted objects still predict the same."""


def to_stored(fitted: Any) -> dict[str, Any]:
    """Equal objects give equal documents: skops names things by their memory address, and here they are numbered."""
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        archive = skops.io.dumps(fitted)
    except (UnsupportedTypeException, TypeError) as error:
        raise UnstorableError(str(error)) from error
    if strangers := sorted(set(skops.io.get_untrusted_types(data=archive)) - TRUSTED):
        raise UnstorableError(f"it holds {', '.join(strangers)}, which cannot be loaded safely")

    numbers, files = count(1), dict[str, bytes]()

    def renumbered(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node and "__id__" in node:
            node["__id__"] = next(numbers)
        if "__loader__" in node and "file" in node:
            content, suffix = members.read(node["file"]), node["file"].rpartition(".")[2]
            node["file"] = f"{len(files)}.{suffix}"
            files[node["file"]] = _without_padding(content) if suffix == "npy" else content
        return node

    with ZipFile(io.BytesIO(archive)) as members:
        files[_SCHEMA] = json.dumps(json.loads(members.read(_SCHEMA), object_hook=renumbered)).encode()
    packed = {name: base64.b64encode(zlib.compress(content, 1)).decode() for name, content in files.items()}
    return {"scikit_learn": version("scikit-learn"), "files": packed}


def _without_padding(content: bytes) -> bytes:
    """The gaps between the fields of a tree's nodes hold whatever was in memory."""
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if not array.dtype.names:
        return content
    clean, stream = np.zeros(array.shape, array.dtype), io.BytesIO()
    for name in array.dtype.names:
        clean[name] = array[name]
    np.save(stream, clean, allow_pickle=False)
    return stream.getvalue()


def from_stored(stored: dict[str, Any]) -> Any:
    import skops.io

    if (used := stored["scikit_learn"]) != (installed := version("scikit-learn")):
        raise StaleModelError(
            f"the model was fitted with scikit-learn {used}, and {installed} is installed: "
            "run `fleetrisk train` to fit it again, or install that release"
        )
    archive = io.BytesIO()
    with ZipFile(archive, "w") as members:
        for name, content in stored["files"].items():
            members.writestr(name, zlib.decompress(base64.b64decode(content)))
    return skops.io.loads(archive.getvalue(), trusted=list(TRUSTED))
