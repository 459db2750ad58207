"""The `artifacts` table: documents kept for ever under the hash of their content."""

import re
from hashlib import sha256

import pyarrow as pa

from fleetrisk.errors import FleetriskError
from fleetrisk.store import Lake

TABLE = "artifacts"


def _find(lake: Lake, content_hash: str) -> bytes | None:
    if lake.version(TABLE) is None or not re.fullmatch("[0-9a-f]{64}", content_hash):
        return None
    found = lake.query(f"SELECT content FROM {TABLE} WHERE content_hash = '{content_hash}'", {TABLE: None})
    copies = found["content"].to_pylist()
    return next((content for content in copies if sha256(content).hexdigest() == content_hash), None)


def put(lake: Lake, content: bytes) -> str:
    content_hash = sha256(content).hexdigest()
    if _find(lake, content_hash) is None:
        lake.write(TABLE, pa.table({"content_hash": [content_hash], "content": [content]}), mode="append")
    return content_hash


def get(lake: Lake, content_hash: str) -> bytes:
    if (content := _find(lake, content_hash)) is None:
        raise FleetriskError(f"{lake.path(TABLE)} holds no intact copy of {content_hash}: restore it, or train again")
    return content
