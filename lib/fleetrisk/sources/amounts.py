"""The columns without which a file's claims cannot be graded."""

from collections.abc import Collection

from fleetrisk.config.columns import DAMAGES
from fleetrisk.config.sources import ClaimTerms
from fleetrisk.errors import InputError
from fleetrisk.sources.files import SourceFile


def require_claim_columns(file: SourceFile, found: Collection[str], terms: ClaimTerms) -> None:
    """An amount that went unread for its header's sake would turn a major claim into a minor one."""
    absent = [name for name in DAMAGES if name not in found and name not in file.part.columns]
    if "amount" not in found and (absent or not set(DAMAGES) & set(found)):
        raise InputError(
            f"{file.name}: there is no amount, and no {' or '.join(absent or DAMAGES)}: "
            "name the column under `columns`, or set a damage that you do not record to null there"
        )
    if terms.perils is not None and "peril" not in found:
        raise InputError(f"{file.name}: `perils` needs a `peril` column; set `columns: {{peril: ...}}`")
