"""Local folders, S3, GCS and Azure behind one interface."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

from obstore import exceptions
from obstore.store import LocalStore, ObjectStore, from_url

from tcdf.credentials import FAILED, sign_in
from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.redaction import has_credentials, redact

SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
_NOT_SIGNED_IN = "Error performing token request|Unable to (open|decode) service account|Azure CLI"
_REFUSED = "401 Unauth|403 Forbidden|Permission denied|Read-only|<Code>(Expired|Invalid)Token"


def is_remote(uri: str) -> bool:
    return "://" in uri and not uri.startswith("file://")


def check_uri(uri: str) -> str:
    """Refuse a URI that holds credentials or names no known kind of bucket."""
    if has_credentials(uri):
        raise InputError(
            f"{redact(uri)} holds credentials. Leave them out, and set them in the environment, "
            "as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or your cloud's like."
        )
    if is_remote(uri) and uri.partition("://")[0] not in SCHEMES:
        raise InputError(f"{redact(uri)} is not a local path, or an s3://, gs:// or az:// address.")
    return uri


def absolute(uri: str | os.PathLike[str], base: str = ".") -> str:
    """A bucket's URI as it is, or a path made absolute from `base`, which may lie in a bucket."""
    uri = check_uri(os.fspath(uri))
    if is_remote(uri):
        return uri.rstrip("/")
    path = Path(unquote(urlsplit(uri).path) if uri.startswith("file://") else uri).expanduser()
    if is_remote(base) and not path.is_absolute():
        scheme, _, rest = base.partition("://")
        return f"{scheme}://{posixpath.normpath(f'{rest}/{path.as_posix()}')}"
    return os.path.normpath(Path(base).absolute() / path)


def open_store(uri: str | os.PathLike[str], *, create: bool = False) -> ObjectStore:
    """The objects under a folder or a bucket's prefix.

    A local folder that does not exist raises FileNotFoundError, unless `create` makes it.
    """
    uri = absolute(uri)
    if is_remote(uri):
        return _open_bucket(uri)
    if create:
        Path(uri).mkdir(parents=True, exist_ok=True)
    if not Path(uri).exists():
        raise FileNotFoundError(uri)
    if not Path(uri).is_dir():
        raise InputError(f"{uri} is a file, and a folder is needed there.")
    return LocalStore(uri, automatic_cleanup=True)


def _open_bucket(uri: str) -> ObjectStore:
    options = sign_in(uri.partition("://")[0])
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    if uri.startswith("s3") and options.get("endpoint", endpoint).startswith("http:"):
        # As a client option, this would displace the environment's others, such as AWS_TIMEOUT.
        os.environ.setdefault("AWS_ALLOW_HTTP", "true")
    try:
        # A request is retried briefly. A longer outage is met by retrying the whole stage.
        return from_url(
            uri, retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=90)}, **options
        )
    except exceptions.BaseError as error:
        raise InputError(f"The credentials or settings for {uri} are wrong: {_detail(error):.300}") from None


def _detail(error: Exception) -> str:
    return redact(" ".join(str(error).partition("Debug source")[0].split()))


@contextmanager
def bucket_errors(uri: str) -> Iterator[None]:
    """Turn a folder's or bucket's errors into short ones that tell whether trying again may help.

    FileNotFoundError passes as it is, unless the whole bucket is missing.
    """
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        detail = _detail(error)
        if FAILED in detail:
            raise InputError(detail[detail.index(FAILED) :]) from None
        if re.search(_NOT_SIGNED_IN, detail):
            raise InputError(f"The credentials for {uri} were not accepted: {detail:.300}") from None
        if re.search("NoSuchBucket|ContainerNotFound", detail):
            raise InputError(f"The bucket of {uri} does not exist. Create it, or correct its name.") from None
        if isinstance(error, FileNotFoundError):
            raise
        raise _classified(error, uri, detail) from None


def _classified(error: Exception, uri: str, detail: str) -> TcdfError:
    refusals = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, PermissionError)
    if isinstance(error, refusals) or re.search(_REFUSED, detail):
        return TcdfError(f"Access to {uri} was refused. Check the credentials and their rights.")
    if re.search("No space left|quota exceeded|File too large", detail):
        return TcdfError(f"The disk under {uri} is full. Free some space, or run tcdf prune.")
    if not is_remote(uri) or re.search("301 Moved|redirect without|400 Bad Request|501 Not Impl", detail):
        return TcdfError(f"{uri} cannot be used: {detail:.300}")
    return TransientError(f"{uri} does not answer: {detail:.300}")
