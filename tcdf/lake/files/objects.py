"""The files under a folder or a bucket's prefix."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from obstore.exceptions import InvalidPathError

from tcdf.buckets import bucket_errors, is_remote
from tcdf.lake.files.parts import Part, in_bucket

Enters = Callable[[str], bool]


def files_under(root: str, enters: Enters = lambda _: True) -> dict[str, Part]:
    """Each file by its path below the root. Folders that `enters` refuses may be passed over."""
    with bucket_errors(root):
        return dict(_objects(root) if is_remote(root) else _files(root, enters))


def single_file(uri: str) -> Part | None:
    with suppress(FileNotFoundError), bucket_errors(uri):
        if not is_remote(uri):
            return _local(uri) if Path(uri).is_file() else None
        bucket, key = in_bucket(uri)
        return _remote(uri, bucket.head(key)) if key else None
    return None


def _files(root: str, enters: Enters) -> Iterator[tuple[str, Part]]:
    if not Path(root).is_dir():
        return
    for folder, inner, names in os.walk(root, onerror=_unless_gone, followlinks=True):
        above = f"{folder}/"[len(root) + 1 :]
        inner[:] = [name for name in inner if enters(f"{above}{name}")]
        for name in names:
            part = Part(f"{root}/{above}{name}")
            # A writer's temporary file may be gone by now. If it was data, reading it says so.
            with suppress(FileNotFoundError):
                part = _local(part.uri)
            yield f"{above}{name}", part


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _local(path: str) -> Part:
    status = Path(path).stat()
    # Copying tools restore a file's time of modification, and cannot restore its time of change.
    return Part(path, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", status.st_size)


def _remote(uri: str, entry: Any) -> Part:
    return Part(uri, f"{entry['e_tag']} {entry['last_modified']}", entry["size"])


def _objects(root: str) -> Iterator[tuple[str, Part]]:
    bucket, prefix = in_bucket(root)
    try:
        listed = bucket.list(prefix).collect()
    except InvalidPathError:
        if not root.startswith("s3"):
            raise
        listed = _listed_by_boto3(bucket.config["bucket"], prefix)
    entries = {entry["path"][len(prefix) + bool(prefix) :]: entry for entry in listed}
    # The console and Hadoop mark a folder with an empty object, which is listed under the folder's name.
    folders = {"", *(name.rpartition("/")[0] for name in entries)}
    for name, entry in entries.items():
        if name not in folders:
            yield name, _remote(f"{root}/{name}", entry)


def _listed_by_boto3(bucket: str, prefix: str) -> list[dict[str, Any]]:
    """obstore fails a whole listing for one key with // in it, whatever that key holds."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    config = Config(signature_version=UNSIGNED) if os.environ.get("AWS_SKIP_SIGNATURE") else None
    try:
        client = boto3.Session(region_name=os.environ.get("AWS_REGION")).client("s3", config=config)
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix and f"{prefix}/"
        )
        entries = [entry for page in pages for entry in page.get("Contents", ())]
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from None
    names = {"e_tag": "ETag", "last_modified": "LastModified", "size": "Size"}
    return [
        {"path": each["Key"].rstrip("/")} | {own: each[key] for own, key in names.items()} for each in entries
    ]
