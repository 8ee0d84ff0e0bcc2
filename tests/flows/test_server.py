import os

import httpx
from prefect.settings import PREFECT_API_URL, temporary_settings

from tcdf.flows.server import prefect_server as own_server


def test_the_server_answers_nobody_who_lacks_its_secret(prefect_server):
    def status(**options):
        return httpx.post(f"{prefect_server}/deployments/filter", trust_env=False, **options).status_code

    assert [status(), status(auth=("tcdf", "guess"))] == [401, 401]
    assert status(auth=tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))) == 200


def test_no_proxy_is_restored(monkeypatch, tmp_path):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "intranet")
    with temporary_settings({PREFECT_API_URL: None}), own_server():
        assert os.environ["no_proxy"] == "127.0.0.1,intranet"
    assert os.environ["no_proxy"] == "intranet"
