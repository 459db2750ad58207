"""Where a path of the config leads: to a file system, or to S3. Credentials come from the environment alone."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast
from uuid import uuid4

from fleetrisk.errors import FleetriskError, InputError

if TYPE_CHECKING:
    from s3fs import S3FileSystem

_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "RAY_AUTH_TOKEN")
_SHORTEST_SECRET = 8
"""A test server's key may be a word that messages use too."""
_READ_AHEAD = 8 << 20


def checked_address(text: str) -> str:
    """Its messages never repeat the address, which may hold a secret."""
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return text
    bucket = rest.partition("/")[0]
    if scheme.lower() not in ("s3", "s3a"):
        raise ValueError("give a path on a local or mounted file system, or s3://bucket/path")
    if not bucket or set(bucket) & set("@:*?"):
        raise ValueError("write s3://bucket/path, and leave credentials to the environment")
    return f"s3://{rest}"


def on_s3(path: Path | str) -> bool:
    return str(path).startswith("s3://")


def locate(folder: Path, address: str) -> Path:
    """On S3 the result has the methods of a Path, but only this module's functions and Arrow's stand in for `os`."""
    if not on_s3(address):
        return folder / Path(address).expanduser()
    try:
        import s3fs  # noqa: F401
        from upath import UPath
    except ModuleNotFoundError:
        raise FleetriskError("a path on S3 needs fleetrisk's [s3] extra: pip install 'fleetrisk[s3]'") from None
    bucket, _, key = address.removeprefix("s3://").partition("/")
    # Other processes write here too, so no listing is remembered.
    root = UPath(f"s3://{bucket}/", use_listings_cache=False, default_block_size=_READ_AHEAD)
    return cast(Path, root / key.rstrip("/"))


def s3_of(path: Path) -> S3FileSystem:
    return cast(Any, path).fs


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def delta_options(path: Path) -> dict[str, str] | None:
    """What `deltalake` must be told to reach the path."""
    if not on_s3(path) or not (endpoint := s3_endpoint()):
        return None
    return {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": str(endpoint.startswith("http://")).lower()}


@contextmanager
def s3_errors(path: Path) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError

    try:
        yield
    except FileNotFoundError:
        raise InputError(f"the bucket of {path} does not exist: check its name and AWS_ENDPOINT_URL") from None
    except (OSError, BotoCoreError) as error:
        raise FleetriskError(f"cannot use {path} ({error}): check the AWS credentials, region and endpoint") from None


@contextmanager
def for_arrow(path: Path) -> Iterator[Path | IO[bytes]]:
    """Arrow reads a local file faster when it opens it itself."""
    if not on_s3(path):
        yield path
        return
    with path.open("rb") as file:
        yield file


def make_folder(folder: Path) -> None:
    """S3 has none, and its client would create a mistyped bucket."""
    if not on_s3(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A local file to write. If the block ends well and leaves it there, it appears at `path`, whole."""
    make_folder(path.parent)
    draft = (Path(tempfile.gettempdir()) if on_s3(path) else path.parent) / f".{uuid4().hex}{path.suffix}"
    try:
        yield draft
        if draft.exists():
            s3_of(path).put_file(str(draft), str(path)) if on_s3(path) else draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    if not on_s3(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    with suppress(OSError):
        if keys := s3_of(folder).find(f"{folder}/"):
            s3_of(folder).rm(keys)


def without_secrets(message: str) -> str:
    """A server's error may quote the request that it refused."""
    for name in _SECRETS:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            message = message.replace(secret, f"<{name}>")
    return message
