import pytest

from tcdf.buckets import absolute, bucket_errors, open_store
from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.store.folder import Folder


@pytest.mark.parametrize(
    ("uri", "base", "expected"),
    [
        ("lake/", "/etc/tcdf", "/etc/tcdf/lake"),
        ("../lake/*.parquet", "/etc/tcdf", "/etc/lake/*.parquet"),
        ("file:///data/my%20lake", "/etc", "/data/my lake"),
        ("s3://bucket/graphs/", "/etc", "s3://bucket/graphs"),
        ("./lake", "gs://bucket/team", "gs://bucket/team/lake"),
        ("../lake", "gs://bucket/team/configs", "gs://bucket/team/lake"),
        ("/data/lake", "gs://bucket/team", "/data/lake"),
        ("abfss://box@account.dfs.core.windows.net/a", "/", "abfss://box@account.dfs.core.windows.net/a"),
    ],
)
def test_absolute(uri, base, expected):
    assert absolute(uri, base) == expected


@pytest.mark.parametrize(
    "uri",
    ["s3://id:hush/hush@bucket/lake", "az://box/lake?sv=1&sig=hush", "ftp://me:hush@host/lake", "sss://lake"],
)
def test_credentials_and_unknown_schemes_are_refused(uri):
    with pytest.raises(InputError) as raised:
        open_store(uri)
    assert "hush" not in str(raised.value)


def test_a_missing_bucket_is_not_an_empty_one(s3_bucket):
    for look in (list, lambda folder: folder.get("latest.json")):
        with pytest.raises(InputError, match="does not exist"):
            look(Folder(f"{s3_bucket}-absent/graphs"))


def test_missing_credentials_are_named(s3_bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(InputError, match="No credentials could be had for S3"):
        open_store(s3_bucket)


def test_a_short_outage_passes_unseen(s3_bucket, flaky_s3, monkeypatch):
    monkeypatch.setenv("AWS_TIMEOUT", "1s")
    faults = iter([503, "hang", "drop"])
    flaky_s3.fault = lambda method, path: next(faults, None)
    folder = Folder(s3_bucket)
    folder["name"] = b"content"
    assert folder["name"] == b"content"


@pytest.mark.parametrize(("status", "kind"), [(503, TransientError), (403, TcdfError), (400, TcdfError)])
def test_only_faults_that_may_pass_are_transient(s3_bucket, flaky_s3, status, kind):
    flaky_s3.fault = lambda method, path: status
    with pytest.raises(TcdfError, match=s3_bucket) as raised:
        list(Folder(s3_bucket))
    assert type(raised.value) is kind
    assert "\n" not in str(raised.value)


def test_a_full_disk_is_named():
    with pytest.raises(TcdfError, match="disk under /graphs is full"), bucket_errors("/graphs"):
        raise OSError(28, "No space left on device")


def test_the_endpoint_for_s3_alone(s3_bucket, s3_endpoint, flaky_s3, monkeypatch):
    flaky_s3.fault = lambda method, path: 403
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3_endpoint)
    assert list(Folder(s3_bucket)) == []
