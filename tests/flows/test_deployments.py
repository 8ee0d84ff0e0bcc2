"""`tcdf serve` and deployments/, each up to a scheduled run that publishes."""

import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import psutil
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.states import Scheduled
from prefect.workers.process import ProcessWorker

from tcdf.config import load_config
from tcdf.documents import parse_yaml
from tcdf.flows.serving import deployment_name
from tcdf.store.runs import Store
from tests.flows.test_processes import alive
from tests.services import running, wait_until

LONG_AGO = datetime(2026, 1, 7, 2, tzinfo=UTC)


def runs_of(client, deployment):
    return client.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}))


def test_serve_follows_the_cron_and_gives_a_late_run_its_scheduled_time(prefect_server, configure, tmp_path):
    config = configure(schedule={"cron": "30 3 29 2 *", "timezone": "Asia/Tokyo"}, dask={"workers": 1})
    environment = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    named = DeploymentFilter(name={"any_": [deployment_name(config)]})
    with (
        running("-m", "tcdf", "serve", config, env=environment) as process,
        get_client(sync_client=True) as client,
    ):
        [deployment] = wait_until(lambda: client.read_deployments(deployment_filter=named))
        assert deployment.parameters == {"config": config}
        [schedule] = [entry.schedule for entry in deployment.schedules]
        assert (schedule.cron, schedule.timezone) == ("30 3 29 2 *", "Asia/Tokyo")

        late = client.create_flow_run_from_deployment(deployment.id, state=Scheduled(scheduled_time=LONG_AGO))
        wait_until(lambda: client.read_flow_run(late.id).state.is_final())
        assert Store(tmp_path / "graphs").latest().as_of == LONG_AGO

        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait(60)
        wait_until(lambda: not alive(family), seconds=10)


def test_a_work_pool_runs_what_prefect_yaml_deploys(prefect_server, configure, tmp_path, request):
    config = configure()
    recipe = request.config.rootpath / "deployments/prefect.yaml"

    def prefect(*words):
        environment = os.environ | {"TCDF_CONFIG": config}
        subprocess.run(
            [sys.executable, "-m", "prefect", *map(str, words)], env=environment, cwd=tmp_path, check=True
        )

    with get_client(sync_client=True) as client:
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name="tcdf", type="process", base_job_template=template))
        prefect("--no-prompt", "deploy", "--all", "--prefect-file", recipe)
        deployments = {
            name: client.read_deployment_by_name(f"tcdf-{name}/{name}")
            for name in ("nightly", "tuning", "backfill")
        }
        assert all(deployment.parameters == {"config": config} for deployment in deployments.values())
        planned = wait_until(lambda: runs_of(client, deployments["nightly"]))
        assert {run.expected_start_time.astimezone(ZoneInfo("UTC")).hour for run in planned} == {2}

        client.create_flow_run_from_deployment(
            deployments["nightly"].id, state=Scheduled(scheduled_time=LONG_AGO)
        )
        prefect("worker", "start", "--pool", "tcdf", "--run-once")
    assert Store(tmp_path / "graphs").latest().as_of == LONG_AGO


def test_the_example_config_is_valid(request):
    assert (
        load_config(request.config.rootpath / "deployments/tcdf.yaml").dask.address == "tcp://scheduler:8786"
    )


def test_no_shipped_worker_gets_dasks_default_memory_limit(request):
    root = request.config.rootpath
    texts = [path.read_text() for path in (*root.glob("deployments/*"), root / "docs/operations.md")]
    commands = re.findall(r"dask,? worker,? .?tcp:.*", "".join(texts))
    assert len(commands) >= 5
    assert all("--memory-limit" in command for command in commands)


def test_compose_builds_its_one_image_once(request):
    services = parse_yaml((request.config.rootpath / "deployments/compose.yaml").read_text(), "")["services"]
    assert {service["image"] for service in services.values()} == {"tcdf"}
    assert sum("build" in service for service in services.values()) == 1
