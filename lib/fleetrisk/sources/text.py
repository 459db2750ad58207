"""Cells as text and as flags."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.errors import InputError

_BYTES = pa.binary(), pa.large_binary(), pa.binary_view()
_TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null(), *_BYTES)}
_FEW_WORDS = 16
_WHOLE = re.compile(r"\.0+$")
_UNSEEN = "\ufeff\u200b\u200e\u200f\u202a\u202c\u202d"
"""What copying from a web page, or joining files, leaves at the ends of a cell."""
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n"), False
)
Further = Callable[[], Iterable[Sequence[pa.Array]]]
"""The same columns from elsewhere in the file, for when a batch does not show how they are spelt."""


def is_text(cells: pa.Array) -> bool:
    return cells.type.id in _TEXT_TYPES


def is_opaque(cells: pa.Array) -> bool:
    """Bytes that are no text, such as a geometry. Some writers store their text as bytes too."""
    kind = getattr(cells.type, "value_type", cells.type)
    if kind not in _BYTES and not pa.types.is_fixed_size_binary(kind):
        return False
    try:
        cells.cast(pa.string())
    except pa.ArrowInvalid:
        return True
    return False


def holds_any(cells: pa.Array, characters: bytes) -> bool:
    """A quick look at a text column's bytes. A slice answers for the whole that it was cut from."""
    text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return any((text == character).any() for character in characters)


def plain(cells: pa.Array) -> pa.Array:
    """Without dictionary encoding, and with one type for all text."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    if isinstance(cells, pa.UuidArray):
        return pa.array([one and str(one) for one in cells.to_pylist()], pa.string())
    return cells.cast(pa.string()) if is_text(cells) and cells.type != pa.string() else cells


def trimmed(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    if pa.types.is_floating(cells.type):
        exact = 2 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
        cells = pa.array([None if x is None else _float_text(x, exact) for x in cells.to_pylist()], pa.string())
    elif pa.types.is_decimal(cells.type):  # as databases export their whole numbers
        cells = pa.array([None if x is None else _WHOLE.sub("", f"{x:f}") for x in cells.to_pylist()], pa.string())
    text = pc.utf8_trim_whitespace(cells if cells.type == pa.string() else cells.cast(pa.string()))
    is_missing = pc.is_in(text, options=_lookup(tuple(missing)))
    return pc.if_else(is_missing, None, text) if is_missing.true_count else text


def _float_text(number: float, exact: int) -> str:
    """A column of whole ids turns to floats when pandas meets a gap in it. Past `exact` they have lost digits."""
    return str(number) if number % 1 != 0 else f"{number:.0f}" if abs(number) <= exact else f"{number:.16E}"


@lru_cache
def _lookup(words: tuple[str, ...]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(words, pa.string()))


def by_sort(
    cells: pa.Array, is_usual: pa.Array, usual: Callable[[pa.Array], pa.Array], other: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Converts the usual cells the quick way, so that a few odd ones do not slow a whole column."""
    is_odd = pc.invert(is_usual.fill_null(True))
    if not is_odd.true_count:
        return usual(cells)
    return pc.replace_with_mask(usual(pc.if_else(is_odd, None, cells)), is_odd, other(cells.filter(is_odd)))


def to_words(cells: pa.Array, missing: Collection[str], lower: bool = False) -> pa.DictionaryArray:
    """Tidies each distinct value once. The dictionary may then hold a value twice."""
    encoded = cells if pa.types.is_dictionary(cells.type) else plain(cells).dictionary_encode()
    words, indices = encoded.dictionary, encoded.indices
    is_few = len(words) <= _FEW_WORDS and words.type == pa.string()
    words = _few_tidied(tuple(words.to_pylist()), tuple(missing), lower) if is_few else _tidied(words, missing, lower)
    if indices.type != pa.int32():
        indices = indices.cast(pa.int32())
    if words.null_count:
        words, indices = words.fill_null(""), pc.if_else(words.is_null().take(indices), None, indices)
    return pa.DictionaryArray.from_arrays(indices, words, safe=False)


def _tidied(words: pa.Array, missing: Collection[str], lower: bool) -> pa.Array:
    if words.type == pa.string() and pc.string_is_ascii(words).false_count:
        words = pc.utf8_normalize(pc.utf8_trim(words, _UNSEEN), "NFC")  # macOS writes accents apart
        words = pc.replace_substring_regex(words, r"\p{Zs}", " ")
    words = trimmed(words, missing)
    return pc.utf8_lower(pc.utf8_normalize(words, "NFKC")) if lower else words


@lru_cache
def _few_tidied(words: tuple[str, ...], missing: tuple[str, ...], lower: bool) -> pa.Array:
    """Load states and road classes are the same in file after file."""
    return _tidied(pa.array(words, pa.string()), missing, lower)


def to_keys(cells: pa.Array, missing: Collection[str]) -> pa.DictionaryArray:
    keys = to_words(cells, missing)
    if holds_any(words := keys.dictionary, b"+") and (
        rounded := words.filter(pc.match_substring_regex(words, r"^\d([.,]\d+)?E\+\d\d$"))
    ):
        raise InputError(
            f"{rounded[0].as_py()!r} is an id that a spreadsheet has rounded, or a float: export the column as text"
        )
    return keys


def to_flags(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    words = to_words(cells, missing, lower=True)
    return pa.array([_FLAGS.get(word) for word in words.dictionary.to_pylist()], pa.bool_()).take(words.indices)
