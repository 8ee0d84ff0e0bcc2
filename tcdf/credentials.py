"""Sign in to a cloud as its own tools do: by a profile, single sign-on, or the machine's identity."""

import logging
import os
import re
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from tcdf.errors import InputError
from tcdf.redaction import keep_secret, redact

FAILED = "No credentials could be had for"
# obstore asks again for credentials that have under five minutes left.
_RENEW_BEFORE = timedelta(minutes=5)
# botocore hands out temporary keys that have at least ten minutes left.
_AWS_LIFETIME = timedelta(minutes=9)
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# The variables by which obstore signs in by itself. They come first, as they do in each cloud's own tools.
_EXPLICIT = {
    "S3": r"AWS_(ACCESS_KEY_ID|SKIP_SIGNATURE)",
    "GCS": r"SERVICE_ACCOUNT|GOOGLE_(SERVICE_ACCOUNT\w*|BEARER_TOKEN|SKIP_SIGNATURE)",
    "Azure": r"AZURE_(STORAGE_(\w+_KEY|\w*TOKEN|CLIENT_\w+|USE_EMULATOR)|MSI_\w+|FABRIC_\w+|OBJECT_ID"
    r"|CREDENTIAL_TYPE|USE_AZURE_CLI|SKIP_SIGNATURE)",
}
_ADVICE = {
    "S3": "Run `aws sso login`, set AWS_PROFILE, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    "GCS": "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
    "Azure": "Run `az login`, or set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_KEY.",
}

Options = dict[str, Any]
_signed_in: dict[object, tuple[Any, Options]] = {}
_lock = threading.Lock()


def sign_in(scheme: str) -> Options:
    """What `obstore.store.from_url` needs besides the URI. Raises at once if there are no credentials."""
    cloud = {"s3": "S3", "s3a": "S3", "gs": "GCS"}.get(scheme, "Azure")
    if any(re.fullmatch(_EXPLICIT[cloud], name) and value for name, value in os.environ.items()):
        return {}
    return {**_current(cloud)[1], "credential_provider": partial(_credential, cloud)}


def _credential(cloud: str) -> Any:
    return _current(cloud)[0]


def _current(cloud: str) -> tuple[Any, Options]:
    """One sign-in serves every bucket. It is made anew before it ends, so that a new login is seen."""
    key = cloud, frozenset(item for item in os.environ.items() if re.match("AWS|GOOGLE|AZURE|HOME", item[0]))
    with _lock:
        known = _signed_in.get(key)
        if known and (ends := known[0]["expires_at"]) and ends - datetime.now(UTC) > _RENEW_BEFORE:
            return known
        try:
            provider, options = {"S3": _aws, "GCS": _google, "Azure": _azure}[cloud]()
            credential = provider()
        except Exception as error:  # The three libraries share no narrower class.
            detail = redact(" ".join(str(error).split()))
            raise InputError(f"{FAILED} {cloud}: {detail.rstrip('.'):.400}. {_ADVICE[cloud]}") from None
        for name in ("secret_access_key", "token"):
            keep_secret(credential.get(name) or "")
        _signed_in[key] = credential, options
        return credential, options


def _aws() -> tuple[Callable[[], Any], Options]:
    import boto3
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    if session.get_credentials() is None:
        raise LookupError("there are no keys, no profile and no role")
    provider = Boto3CredentialProvider(session, ttl=_AWS_LIFETIME)
    options: Options = dict(provider.config)
    # A profile may name another S3 server, whose keys are not for Amazon to see.
    endpoint = session.client("s3").meta.endpoint_url
    if not re.search(r"//s3[\w.-]*\.amazonaws\.com$", endpoint):
        options["endpoint"] = endpoint
    return provider, options


def _google() -> tuple[Callable[[], Any], Options]:
    import google.auth
    from obstore.auth.google import GoogleCredentialProvider

    return GoogleCredentialProvider(google.auth.default(scopes=[_GOOGLE_SCOPE])[0]), {}


def _azure() -> tuple[Callable[[], Any], Options]:
    from obstore.auth.azure import AzureCredentialProvider

    logging.getLogger("azure.identity").setLevel(logging.ERROR)  # It would print what the error repeats.
    return AzureCredentialProvider(), {}
