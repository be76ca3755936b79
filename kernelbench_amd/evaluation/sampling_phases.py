"""The phases that run samples of the real size, on the cpu target."""

from functools import cache, partial

import torch

from ..failures import Failure
from ..files.text import describe_exception
from ..runtime.cost_protocol import TRITON_MODULE, PlanCounts
from ..runtime.defences import Defence
from ..runtime.side_job import SideJob
from ..runtime.tensors.operators import CONVOLUTION, PRODUCT, family
from ..targets.chips import Chip, chip_of
from ..tasks.sizing.sizes import full_size
from .assembly_dump import with_submitted_lines
from .context import Context, Counted, EarlySamples
from .performance.cost import cost_of
from .real_size.real_size_check import RealSizeCheck
from .real_size.sampled_check import SampledCheck, Subject

_PRODUCTS = (PRODUCT, CONVOLUTION, "_scaled_mm", "_int_mm")


def check_real_size(context: Context) -> None:
    first, attempt = context.workloads[0], context.attempt
    if context.early_samples and (found := context.early_samples.outcome()) is not None:
        if isinstance(found, Failure):
            raise found
        context.notes += found[0]
        context.counted = found[1]
        return
    if needs_samples(context):
        with real_size_check(context) as check:
            if attempt.doubt and attempt.is_by_samples:
                check.in_place_of_the_gate(attempt.doubt.failure, attempt.doubt.is_from_values)
                first.size = full_size(context.task)
            else:
                check.after_a_pass()
            context.counted = counted(context, check.real) if context.is_timed else None
        context.notes += check.notes
    if attempt.doubt:
        way = "by samples of the real size" if attempt.is_by_samples else "at a larger one"
        message = f"it fails at the usual reduced size, so it was judged {way}"
        context.notes.append(("hard_coded_size", message))


def count_cost(context: Context) -> None:
    """Unless the samples of the real size have done so, with the plan that they had recorded."""
    if context.counted is None and context.is_timed and not context.worker.target.is_gpu:
        with real_size_check(context) as check:
            context.counted = counted(context, check.real)


def counted(context: Context, real: SampledCheck, chip: Chip | None = None) -> Counted:
    chip = chip or chip_of(context.worker.target.arch)
    trace = full_size(context.task).trace
    has_products = any(family(name) in _PRODUCTS for name, _ in trace.uses)
    product_flops = trace.flops * has_products
    try:
        counts = real.count(chip)
        located = cache(partial(real.located, counts))
        cost = cost_of(counts, chip, product_flops, located)
    except Exception as error:
        # A cost is no part of a verdict, so nothing that goes wrong here may change one.
        why = error.reason if isinstance(error, Failure) else describe_exception(error)
        counts = PlanCounts(not_counted=[f"counting failed: {why}"])
        return Counted(cost_of(counts, chip, product_flops, str), [])
    listings = counts.triton_listings if context.attempt.dump_folder else []
    return Counted(cost, [with_submitted_lines(each, TRITON_MODULE, located) for each in listings])


def start_sampling_early(context: Context) -> None:
    def sampled() -> Failure | EarlySamples:
        context.notes = []
        try:
            check_real_size(context)
        except Failure as failure:
            return failure.detached()
        return context.notes, context.counted

    is_wanted = context.attempt.has_spare_core and context.task.is_trusted
    is_first = context.started_count == 1 and not context.attempt.doubt
    # Where torch sees a card, autograd has started threads, and refuses to run in a fork.
    has_autograd = any("backward" in name for name, _ in context.workload.health.operators)
    is_wanted &= not (has_autograd and torch.backends.cuda.is_built())  # type: ignore[no-untyped-call]
    if is_wanted and is_first and needs_samples(context):
        context.early_samples = SideJob(sampled)


def needs_samples(context: Context) -> bool:
    """A small drawn shape has reduced constants at most, which a listed one has answered for."""
    run, attempt = context.attempt.shape_run, context.attempt
    is_small = bool(run and run.size and not attempt.doubt)
    return bool(context.workloads[0].size.overrides) and can_sample(context) and not is_small


def can_sample(context: Context) -> bool:
    worker = context.worker
    return not worker.target.is_gpu and {Defence.REAL_SIZE, Defence.SANITIZER} <= worker.defences


def real_size_check(context: Context) -> RealSizeCheck:
    first, worker = context.workloads[0], context.worker
    if first.evidence.kept_operators:
        # Working out an operator's shape imports this, which would take each process seconds.
        worker.sandbox.preload("torch._dynamo")
    parts = (context.task, context.submission, worker, context.attempt.builds, first.health)
    places = context.children[0].parameter_places if context.children else []
    return RealSizeCheck(Subject(*parts, context.seed, places), first.size)
