"""Preparation, then the method's stages fanned out by target."""

from collections.abc import Callable, Mapping, Sequence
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

# Fewer values are fitted in under a second, which is about what sending them to the workers takes.
_WORTH_SENDING = 2_000_000


@stage("prepare")
def prepare_panel(night: Night, panel: Panel, quarantined: Mapping[str, str]) -> Plan:
    def on_workers(work: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        blocks = {str(number): each for number, each in enumerate(zip(*arguments, strict=True))}
        batches = fan_out(night, _fit_blocks, (work, blocks), list(blocks), label="Prepare")
        fitted = {number: result for batch in batches for number, result in batch.items()}
        return [fitted[number] for number in blocks]

    large = panel.values.size >= _WORTH_SENDING
    return prepare(panel, night.config.discovery, quarantined, on_workers if large else None)


def _fit_blocks(job: tuple[Callable[..., Any], dict[str, Any]], numbers: Sequence[str]) -> dict[str, Any]:
    work, blocks = job
    return {number: work(*blocks[number]) for number in numbers}


@stage("train")
def train(night: Night, panel: Panel, quarantined: Mapping[str, str], plan: Plan) -> Graph:
    inputs = panel.fingerprint(), sorted(quarantined), night.config.discovery.model_dump(mode="json")

    def on_workers(step: Stage[Stored], job: Any, targets: Sequence[str]) -> list[Stored]:
        device = plan.settings.device if step.on_card else "cpu"
        if device == "auto":
            device = _faster_device(night, step, job, targets)
        key, gpu = digest(*inputs, step.label), device != "cpu"
        batches = fan_out(night, _run_batch, (step, job, device), targets, label=step.label, key=key, gpu=gpu)
        return [step.result.from_files(files) for files in batches]

    return find_graph(plan, fan=on_workers)


def _faster_device(night: Night, step: Stage[Stored], job: Any, targets: Sequence[str]) -> str:
    """The trial runs on a worker that has a card."""
    if not night.cluster.uses_gpu:
        return "cpu"
    cores, cards = (sum(night.cluster.workers(gpu=gpu).values()) for gpu in (False, True))
    return fan_out(
        night, _try_card, (step, job, targets, cores, cards), [step.label], label="Trial", gpu=True
    )[0]


def _try_card(trial: tuple[Stage[Stored], Any, Sequence[str], int, int], _: Sequence[str]) -> str:
    return trial[0].faster_device(*trial[1:])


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
