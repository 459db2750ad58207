"""One writer to a lake at a time, and a dead one holds nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from fleetrisk import progress
from fleetrisk.config.places import on_s3, s3_errors, s3_of
from fleetrisk.errors import FleetriskError

RENEWAL_SECONDS, LEASE_SECONDS = 2.0, 15.0
_leases: dict[str, _Lease] = {}


class Busy(FleetriskError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"another job is writing to {root}: wait for it to finish")


@contextmanager
def locked(root: Path, shut_out: Callable[[list[str]], None]) -> Iterator[None]:
    """On S3 a holder that seems dead may only be stalled, so `shut_out` is given those that were ousted."""
    if on_s3(root):
        with _Lease(root).held(shut_out):
            yield
        return
    root.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(root / "_lock").acquire(blocking=False)
    except Timeout:
        raise Busy(root) from None
    with held:
        yield


def confirm_lock(root: Path) -> None:
    """Before each commit: a job that stalled for longer than its lease may have been replaced."""
    if (lease := _leases.get(str(root))) and not lease.renew():
        raise FleetriskError(f"another job took over {root} while this one was stalled: run it again")


def transaction_options(root: Path) -> dict[str, str]:
    """For Spark, which opens a table only after the lock is confirmed. Delta skips the write of one who is shut out."""
    lease = _leases.get(str(root))
    return {"txnAppId": lease.holder, "txnVersion": str(next(lease.writes))} if lease else {}


class _Lease:
    """An object that its holder keeps rewriting. Every write is conditional, and only the server's clock counts."""

    def __init__(self, root: Path) -> None:
        self.holder, self.writes = uuid4().hex, count()
        self._root, self._renewing = root, threading.Lock()
        self._ousted: list[str] = []
        """Until they are shut out they stay in the object, in case this job dies too."""
        bucket, key, _ = s3_of(root).split_path(str(root / "_lock"))
        self._object = {"Bucket": bucket, "Key": key}

    @contextmanager
    def held(self, shut_out: Callable[[list[str]], None]) -> Iterator[None]:
        with s3_errors(self._root):
            if not self._write(IfNoneMatch="*"):
                self._take_over()
        _leases[str(self._root)], released = self, threading.Event()

        def keep() -> None:
            while not released.wait(RENEWAL_SECONDS):
                with suppress(FleetriskError):  # the next renewal may get through, and each commit checks
                    self.renew()

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            if self._ousted:
                shut_out(self._ousted)
                self._ousted = []
            yield
        finally:
            released.set()
            keeper.join()
            _leases.pop(str(self._root), None)
            with suppress(FleetriskError), s3_errors(self._root):  # or else it runs out
                if not self._ousted and self._is_ours(lease := self._read()):
                    self._call("delete_object", IfMatch=lease["ETag"])

    def renew(self) -> bool:
        with self._renewing, s3_errors(self._root):
            return self._is_ours(lease := self._read()) and self._write(IfMatch=lease["ETag"])

    def _take_over(self) -> None:
        with progress.step("Waiting to see whether the job that holds the lock is alive"):
            first = lease = self._read()
            while lease and lease["ETag"] == first["ETag"] and _age(lease) <= LEASE_SECONDS:
                time.sleep(RENEWAL_SECONDS / 5)
                lease = self._read()
            if lease and lease["ETag"] != first["ETag"]:
                raise Busy(self._root)
            self._ousted = " ".join(lease.get("Metadata", {}).get(key, "") for key in ("ousted", "holder")).split()
            if not (self._write(IfMatch=lease["ETag"]) if lease else self._write(IfNoneMatch="*")):
                raise Busy(self._root)

    def _is_ours(self, lease: dict[str, Any]) -> bool:
        return lease.get("Metadata", {}).get("holder") == self.holder

    def _read(self) -> dict[str, Any]:
        try:
            return self._call("head_object")
        except FileNotFoundError:
            return {}

    def _write(self, **condition: str) -> bool:
        names = {"holder": self.holder} | ({"ousted": " ".join(self._ousted)} if self._ousted else {})
        try:
            self._call("put_object", Body=uuid4().bytes, Metadata=names, **condition)
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code not in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                raise
            # The client repeats a write whose answer was lost, and the repeat then fails its condition.
            return self._is_ours(self._read())
        return True

    def _call(self, method: str, **arguments: Any) -> dict[str, Any]:
        return s3_of(self._root).call_s3(method, **self._object, **arguments)


def _age(lease: dict[str, Any]) -> float:
    now = lease["ResponseMetadata"]["HTTPHeaders"]["date"].partition("GMT")[0] + "GMT"  # a proxy may add its own
    return (parsedate_to_datetime(now) - lease["LastModified"]).total_seconds()
