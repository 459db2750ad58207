"""Cells as text and as flags."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.errors import InputError

_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n"), False
)


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.null())


def holds_any(cells: pa.Array, characters: bytes) -> bool:
    """A quick look at a text column's bytes. A slice answers for the whole that it was cut from."""
    text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return any((text == character).any() for character in characters)


def plain(cells: pa.Array) -> pa.Array:
    """Without dictionary encoding, and with one type for all text."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.string()) if is_text(cells) else cells


def trimmed(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    if pa.types.is_floating(cells.type):
        # A column of whole ids turns to floats when pandas meets a gap in it; 1e+15 is no id.
        cells = pa.array([None if x is None else f"{x:.17g}" if x % 1 == 0 else str(x) for x in cells.to_pylist()])
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.is_in(text, pa.array(missing, pa.string())), None, text)


def to_words(cells: pa.Array, missing: Collection[str], lower: bool = False) -> pa.DictionaryArray:
    """Tidies each distinct value once. The dictionary may then hold a value twice."""
    encoded = cells if pa.types.is_dictionary(cells.type) else plain(cells).dictionary_encode()
    words, indices = trimmed(encoded.dictionary, missing), encoded.indices.cast(pa.int32())
    if words.null_count:
        indices = pc.if_else(words.is_null().take(indices), None, indices)
    words = words.fill_null("")
    return pa.DictionaryArray.from_arrays(
        indices, pc.utf8_lower(pc.utf8_normalize(words, "NFKC")) if lower else words, safe=False
    )


def to_keys(cells: pa.Array, missing: Collection[str]) -> pa.DictionaryArray:
    keys = to_words(cells, missing)
    if rounded := keys.dictionary.filter(pc.match_substring_regex(keys.dictionary, r"^\d[.,]\d+E\+\d\d$")):
        raise InputError(f"{rounded[0].as_py()!r} is an id that a spreadsheet has rounded: export the column as text")
    return keys


def to_flags(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    words = to_words(cells, missing, lower=True)
    return pa.array([_FLAGS.get(word) for word in words.dictionary.to_pylist()], pa.bool_()).take(words.indices)
