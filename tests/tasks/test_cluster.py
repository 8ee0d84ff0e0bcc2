import logging
import os

import httpx
import pytest
import torch
from distributed import Client, Security

from tcdf.config import load_config
from tcdf.errors import InputError, TcdfError
from tcdf.tasks import cluster, local_cluster
from tests.services import free_port, own_dask_cluster


@pytest.mark.parametrize("cores", [1, 12, 32])
def test_all_cores_work_beside_one_worker_for_each_card(write_config, monkeypatch, cores):
    monkeypatch.setattr(local_cluster, "resolve", lambda device: "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("dask.system.CPU_COUNT", cores)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    *others, first, second = local_cluster.local_workers(load_config(write_config()))
    assert [worker["env"]["CUDA_VISIBLE_DEVICES"] for worker in (first, second)] == ["4", "6"]
    assert first["resources"] == second["resources"] == {"GPU": 1}
    assert sum(worker["nthreads"] for worker in others) == cores
    assert {worker["env"]["CUDA_VISIBLE_DEVICES"] for worker in others} == {""}


def test_a_local_cluster_lets_no_stranger_in_and_keeps_each_task_to_its_workers(write_config, monkeypatch):
    def card(_):
        return os.environ["CUDA_VISIBLE_DEVICES"], os.environ.get("MALLOC_TRIM_THRESHOLD_")

    monkeypatch.setattr(local_cluster, "resolve", lambda device: "cuda")
    monkeypatch.setattr(local_cluster, "_cards", lambda: ["7"])
    for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)
    with cluster.connect(load_config(write_config(dask={"workers": 1}))) as local:
        client = local.client
        assert not {"OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"} & os.environ.keys()
        for gpu, seen in ((True, "7"), (False, "")):
            futures = [client.submit(card, n, pure=False, **local.placement(gpu=gpu)) for n in range(20)]
            assert set(client.gather(futures)) == {(seen, None)}
        address = client.scheduler.address
        for stranger, security in ((address, Security.temporary()), (address.replace("tls", "tcp"), None)):
            with pytest.raises(OSError):
                Client(stranger, security=security, timeout=0.5, set_as_default=False)
        pages = f"http://127.0.0.1:{client.scheduler_info()['services']['dashboard']}"
        assert httpx.get(f"{pages}/json/identity.json", trust_env=False).status_code == 404


def test_a_local_cluster_starts_and_stops_without_a_word(write_config, caplog, monkeypatch):
    monkeypatch.delenv("TCDF_DEBUG", raising=False)
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with caplog.at_level(logging.INFO, "distributed"):
        with cluster.connect(load_config(write_config(dask={"workers": 1}))) as local:
            assert local.client.submit(abs, -1).result() == 1
        assert logging.getLogger("distributed").level == logging.INFO
    assert [record.message for record in caplog.records if record.name.startswith("distributed")] == []


def test_a_local_gpu_that_is_not_there(write_config):
    with pytest.raises(InputError, match="GPUs here"):
        cluster.probe(load_config(write_config(device="cuda:99")))


def test_the_probe_counts_workers(write_config, dask_address):
    assert "answers, with 2 workers" in cluster.probe(
        load_config(write_config(dask={"address": dask_address}))
    )


def test_a_scheduler_that_does_not_answer(write_config, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    config = load_config(write_config(dask={"address": f"tcp://127.0.0.1:{free_port()}"}))
    with pytest.raises(TcdfError, match="No Dask scheduler answers"):
        cluster.probe(config)


def test_a_cluster_without_workers_is_not_waited_for_for_ever(write_config, tmp_path):
    with own_dask_cluster(tmp_path, workers=0) as address, pytest.raises(TcdfError, match="no workers"):
        cluster.probe(load_config(write_config(dask={"address": address, "wait": "100ms"})))
