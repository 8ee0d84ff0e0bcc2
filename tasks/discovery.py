"""Preparation, then the method's stages fanned out by target."""

from collections.abc import Mapping, Sequence
from typing import Any

from tcdf.discovery.fanning import Stage, Stored
from tcdf.discovery.graph import Graph
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.plan import Plan
from tcdf.errors import TcdfError
from tcdf.network.devices import resolve
from tcdf.panel import Panel
from tcdf.store.checkpoints import digest
from tcdf.tasks.fanning import fan_out
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage


@stage("prepare")
def prepare_panel(night: Night, panel: Panel, quarantined: Mapping[str, str]) -> Plan:
    return prepare(panel, night.config.discovery, quarantined)


@stage("train")
def train(night: Night, panel: Panel, quarantined: Mapping[str, str], plan: Plan) -> Graph:
    inputs = panel.fingerprint(), sorted(quarantined), night.config.discovery.model_dump(mode="json")

    def on_workers(step: Stage[Stored], job: Any, targets: Sequence[str]) -> list[Stored]:
        order, key = (step, job, plan.settings.device if step.on_card else "cpu"), digest(*inputs, step.label)
        batches = fan_out(night, _run_batch, order, targets, label=step.label, key=key, gpu=step.on_card)
        return [step.result.from_files(files) for files in batches]

    return find_graph(plan, fan=on_workers)


def _run_batch(order: tuple[Stage[Stored], Any, str], targets: Sequence[str]) -> dict[str, bytes]:
    step, job, device = *order[:2], resolve(order[2])
    batches = step.batches(job, targets, device)
    return step.result.join([_within_memory(step, job, batch, device) for batch in batches]).files()


def _within_memory(step: Stage[Stored], job: Any, targets: Sequence[str], device: str) -> Stored:
    """Halve a batch until it fits the card, or the worker."""
    try:
        return step.work(job, targets, device)
    except (MemoryError, RuntimeError) as error:
        # By name, so that a CPU worker need not import torch.
        if not isinstance(error, MemoryError) and type(error).__name__ != "OutOfMemoryError":
            raise
    # Outside the handler, whose traceback holds the failed attempt's tensors.
    if len(targets) == 1:
        raise TcdfError(f"{targets[0]!r} alone does not fit in a worker's memory. Shorten the window.")
    half = len(targets) // 2
    return step.result.join(
        [_within_memory(step, job, each, device) for each in (targets[:half], targets[half:])]
    )
