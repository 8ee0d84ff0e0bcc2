"""Each cloud's own library signs in, against one server on loopback that plays every part."""

import hashlib
import json
import os
import socket
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.credentials import SSOProvider
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tcdf import credentials
from tcdf.errors import TcdfError, TransientError
from tcdf.store.folder import Folder

START_URL = "https://example.invalid/start"
SSO = f"sso_start_url={START_URL}\nsso_region=us-east-1\nsso_account_id=1\nsso_role_name=reader\n"


class Cloud(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/federation/credentials"):
            keys = {"accessKeyId": "SSO", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4e12}
            self.answer(200, json.dumps({"roleCredentials": keys}))
        else:
            self.server.signatures.append(self.headers["Authorization"])
            self.answer(*self.server.object)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(self.server.token_status, json.dumps({"access_token": "of-google", "expires_in": 3600}))

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.send_header("ETag", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    def loopback_only(host, *arguments, lookup=socket.getaddrinfo, **options):
        assert host == "127.0.0.1"
        return lookup(host, *arguments, **options)

    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GOOGLE_", "AZURE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        server.signatures, server.object, server.token_status = [], (200, "content"), 200
        variables = {"HOME": tmp_path, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        variables |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": url}
        variables |= {"GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json", "NO_GCE_CHECK": "true"}
        variables |= {"GOOGLE_BASE_URL": url, "GOOGLE_ALLOW_HTTP": "true"}
        variables |= {
            "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
            "AZURE_STORAGE_ACCOUNT_NAME": "account",
        }
        variables |= {"AZURE_STORAGE_ENDPOINT": url, "AZURE_ALLOW_HTTP": "true"}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        (tmp_path / ".aws/sso/cache").mkdir(parents=True)
        script(tmp_path / "az", "echo \"Please run 'az login'\" >&2; exit 1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o700)


def refusal(folder):
    with pytest.raises(TcdfError) as raised:
        folder["name"]
    assert not isinstance(raised.value, TransientError)
    return str(raised.value)


@pytest.mark.parametrize("profile", ["default", "team"])
def test_an_aws_profile_gives_keys_and_a_region(cloud, tmp_path, monkeypatch, profile):
    keys = "aws_access_key_id=PROFILE\naws_secret_access_key=s\nregion=eu-south-1\n"
    (tmp_path / ".aws/credentials").write_text(f"[{profile}]\n{keys}")
    if profile != "default":
        monkeypatch.setenv("AWS_PROFILE", profile)
    assert Folder("s3://bucket")["name"] == b"content"
    assert "Credential=PROFILE/" in cloud.signatures[0]
    assert "/eu-south-1/" in cloud.signatures[0]


def test_an_aws_profile_may_name_its_server(cloud, tmp_path, monkeypatch):
    keys = "aws_access_key_id=PROFILE\naws_secret_access_key=s\n"
    (tmp_path / ".aws/config").write_text(f"[default]\n{keys}endpoint_url={cloud.url}\n")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert credentials.sign_in("s3")["endpoint"] == cloud.url
    assert Folder("s3://bucket")["name"] == b"content"


def test_single_sign_on_works_until_the_session_ends(cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(SSOProvider, "_SSO_TOKEN_CACHE_DIR", str(tmp_path / ".aws/sso/cache"))
    monkeypatch.setattr(credentials, "_AWS_LIFETIME", timedelta(seconds=0.2))
    (tmp_path / ".aws/config").write_text(f"[default]\n{SSO}")
    assert "aws sso login" in refusal(Folder("s3://bucket"))
    login = tmp_path / f".aws/sso/cache/{hashlib.sha1(START_URL.encode()).hexdigest()}.json"
    login.write_text(json.dumps({"accessToken": "login", "expiresAt": "2100-01-01T00:00:00Z"}))
    folder = Folder("s3://bucket")
    assert folder["name"] == b"content"
    assert "Credential=SSO/" in cloud.signatures[0]
    login.unlink()
    time.sleep(0.3)
    assert "aws sso login" in refusal(folder)


def test_expired_keys_are_no_passing_fault(cloud, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
    cloud.object = 400, "<Error><Code>ExpiredToken</Code></Error>"
    assert "was refused" in refusal(Folder("s3://bucket"))


def test_googles_default_credentials(cloud, tmp_path):
    assert "gcloud auth" in refusal(Folder("gs://bucket"))
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "p", "client_email": "a@example.invalid"}
    account |= {"private_key": key.decode(), "token_uri": f"{cloud.url}/token"}
    (tmp_path / "google.json").write_text(json.dumps(account))
    cloud.token_status = 401
    assert "gcloud auth" in refusal(Folder("gs://bucket"))
    cloud.token_status = 200
    assert Folder("gs://bucket")["name"] == b"content"
    assert cloud.signatures == ["Bearer of-google"]


def test_the_azure_cli(cloud, tmp_path):
    assert "az login" in refusal(Folder("az://box"))
    script(tmp_path / "az", """echo '{"accessToken": "of-azure", "expires_on": 4000000000}'""")
    assert Folder("az://box")["name"] == b"content"
    assert cloud.signatures == ["Bearer of-azure"]


@pytest.mark.parametrize("kind", ["an unreadable file", "a malformed key", "a refused secret"])
def test_wrong_credentials_that_obstore_reads_itself_are_no_passing_fault(cloud, monkeypatch, kind):
    cloud.token_status = 401
    secret = {"AZURE_STORAGE_CLIENT_ID": "id", "AZURE_STORAGE_CLIENT_SECRET": "s", "AZURE_TENANT_ID": "t"}
    uri, variables = {
        "an unreadable file": ("gs://bucket", {"GOOGLE_SERVICE_ACCOUNT": "absent.json"}),
        "a malformed key": ("az://box", {"AZURE_STORAGE_ACCOUNT_KEY": "not base 64"}),
        "a refused secret": ("az://box", secret | {"AZURE_STORAGE_AUTHORITY_HOST": cloud.url}),
    }[kind]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert "credentials" in refusal(Folder(uri))
