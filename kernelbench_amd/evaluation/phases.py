"""The phases of an evaluation, in their order. Each may raise a `Failure`."""

import random
from collections.abc import Callable
from functools import cache, partial

from ..failures import Cause, Failure
from ..files.text import describe_exception
from ..results import MeasuredBy
from ..runtime.cost_protocol import TRITON_MODULE, PlanCounts
from ..runtime.defences import Defence
from ..runtime.side_job import SideJob
from ..runtime.tensors.operators import CONVOLUTION, PRODUCT, family
from ..runtime.tensors.variation import Variation
from ..targets.chips import Chip, chip_of
from ..tasks.loading import inheritance
from ..tasks.sizing.shrink import Budget
from ..tasks.sizing.sizes import choose_size, full_size, quick_size
from .assembly_dump import with_submitted_lines
from .checks.comparison import Tolerances
from .checks.constant_parameters import needs_constant_parameters
from .checks.health import check_health
from .checks.pairing import paired
from .checks.reference import Reference, derived_seed
from .checks.replays import Replays
from .checks.schedule import brief_schedule, full_schedule, most_telling, short_schedule
from .checks.trial import TrialRunner
from .checks.trials import Evidence, Trials
from .context import Context, Counted, EarlySamples, Workload
from .performance.cost import cost_of
from .performance.environment import environment_of
from .performance.performance import performance_of
from .performance.timed_calls import TimedCalls
from .real_size.real_size_check import RealSizeCheck
from .real_size.sampled_check import SampledCheck, Subject

# Within these a call takes about a tenth of a second. Counts, unlike times, repeat with the seed.
_FAST = Budget(elements=1 << 20, parameter_bytes=8 << 20, flops=100_000_000)
_FAST_LANE_STEPS = 4_000_000
_PRODUCTS = (PRODUCT, CONVOLUTION, "_scaled_mm", "_int_mm")


def check_source(context: Context) -> None:
    if context.submission.defect:
        # A compiler would take long to refuse it, and would not say why.
        raise Failure(Cause.BAD_SOURCE, context.submission.defect)


def take_card(context: Context) -> None:
    context.worker = context.worker.on_card()


def choose_workloads(context: Context) -> None:
    settings, target = context.worker.settings, context.worker.target
    size = context.attempt.size or choose_size(context.task, settings.size, target)
    context.workloads.append(Workload(size))


def check_task(context: Context) -> None:
    worker, workload = context.worker, context.workload
    workload.health = check_health(context.task, workload.size, worker.target, worker.settings)
    if workload.health.problem:
        raise Failure(Cause.TASK_CANNOT_TELL, workload.health.problem)


def build(context: Context) -> None:
    """Imports the submission in a new confined process, and builds what it asks for."""
    size = context.workload.size
    child = context.worker.start_child(context.submission, size, context.attempt.builds)
    context.children.append(context.resources.enter_context(child))
    overrides = {} if context.attempt.is_by_samples else size.overrides
    context.children[-1].load(*inheritance(context.task, overrides))


def check_values(context: Context) -> None:
    worker, workload = context.worker, context.workload
    trials, workload.replays = _start_trials(context, workload.evidence)
    workload.trials, workload.launch_shapes = trials, workload.replays.replayer.launch_shapes
    chance = random.Random(derived_seed(_task_seed(context), "order"))
    conditions = (workload.size.trace, worker.settings, worker.defences)
    first, *rest = full_schedule(trials.distributions, *conditions, chance)
    trials.run([first])
    _start_sampling_early(context)
    if quick := _quick_workload_if_slow(context):
        workload.is_brief, rest = True, brief_schedule(trials.distributions, chance)
        workload.replays.distributions = most_telling(trials.distributions)
        context.workloads.append(quick)
    trials.run(rest)


def check_who_did_the_work(context: Context) -> None:
    workload = context.workload
    with workload.trials.finishing_kernelbenchs_trials():
        workload.trials.check_repeats()
        if not workload.is_brief:
            workload.trials.require_that_trials_can_tell()
        workload.replays.check_plans()


def take_times(context: Context) -> None:
    if context.worker.target.is_gpu:
        context.workload.evidence.environment = environment_of(context.worker.target)
        _timed_calls(context).take(context.workload.replays, context.children[-1])


def check_that_kernels_matter(context: Context) -> None:
    """After the timed calls, since it may leave the submission in any state, or crash it."""
    context.workload.replays.conclude(context.workload.evidence.samples)


def time_reference_alone(context: Context) -> None:
    """A submission that was timed from outside could have kept the card busy between its calls."""
    samples = context.workload.evidence.samples
    if samples and samples.measured_by is MeasuredBy.OUTSIDE:
        _timed_calls(context).time_reference_alone(samples)


def check_other_parameters(context: Context) -> None:
    """How the submission holds its weights is unknown, so any way to vary them may pass it."""
    workload, failures = context.workload, []
    if workload.is_brief or Defence.VARIED_PARAMETERS not in context.worker.defences:
        return
    for variation in workload.trials.variations:
        if not variation.keys:
            return  # Nothing is left that it has to follow.
        evidence = Evidence()
        try:
            with context.resources:
                build(context)
                trials, replays = _start_trials(context, evidence, variation)
                trials.run(short_schedule(trials.distributions))
                replays.distributions, replays.tries_muted = (
                    most_telling(trials.distributions),
                    False,
                )
                replays.check_plans()
                replays.conclude()
        except Failure as failure:
            if failure.cause not in Cause.WRONG_RUN:
                raise
            failures.append(failure.detached())
        else:
            workload.evidence.trials += evidence.trials
            return
    raise needs_constant_parameters(failures[0], failures[0].log)


def check_real_size(context: Context) -> None:
    first, attempt = context.workloads[0], context.attempt
    if context.early_samples and (found := context.early_samples.outcome()) is not None:
        if isinstance(found, Failure):
            raise found
        context.notes += found[0]
        context.counted = found[1]
        return
    if first.size.overrides and can_sample(context):
        with real_size_check(context) as check:
            if attempt.doubt and attempt.is_by_samples:
                check.in_place_of_the_gate(attempt.doubt.failure, attempt.doubt.is_from_values)
                first.size = full_size(context.task)
            else:
                check.after_a_pass()
            context.counted = counted(context, check.real)
        context.notes += check.notes
    if attempt.doubt:
        way = "by samples of the real size" if attempt.is_by_samples else "at a larger one"
        message = f"it fails at the usual reduced size, so it was judged {way}"
        context.notes.append(("hard_coded_size", message))


def count_cost(context: Context) -> None:
    """Unless the samples of the real size have done so, with the plan that they had recorded."""
    if context.counted is None and not context.worker.target.is_gpu:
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


def _start_sampling_early(context: Context) -> None:
    def sampled() -> Failure | EarlySamples:
        context.notes = []
        try:
            check_real_size(context)
        except Failure as failure:
            return failure.detached()
        return context.notes, context.counted

    is_wanted = context.attempt.has_spare_core and context.task.is_trusted
    is_first = context.started_count == 1 and not context.attempt.doubt
    if is_wanted and is_first and context.workload.size.overrides and can_sample(context):
        context.early_samples = SideJob(sampled)


def can_sample(context: Context) -> bool:
    worker = context.worker
    return not worker.target.is_gpu and {Defence.REAL_SIZE, Defence.SANITIZER} <= worker.defences


def real_size_check(context: Context) -> RealSizeCheck:
    first, worker = context.workloads[0], context.worker
    if first.evidence.kept_operators:
        # Working out an operator's shape imports this, which would take each process seconds.
        worker.sandbox.preload("torch._dynamo")
    parts = (context.task, context.submission, worker, context.attempt.builds, first.health)
    return RealSizeCheck(Subject(*parts, _task_seed(context)), first.size)


def report_performance(context: Context) -> None:
    first = context.workloads[0]
    subject = (context.task, first.size, context.submission)
    context.performance = performance_of(*subject, first.evidence.samples, context.worker)
    context.notes += context.performance.notes


def doing(phase: Callable[[Context], None], context: Context) -> str | None:
    """The line of progress for a phase that is about to start, if it has one."""
    if phase is choose_workloads:
        return (
            "checking again, to confirm a failure" if context.attempt.doubt else "reading the task"
        )
    if not context.started_count:
        return None
    workload, is_gpu = context.workload, context.worker.target.is_gpu
    size = "a smaller" if workload.is_quick else "a reduced" if workload.size.overrides else "full"
    is_sampled = bool(context.workloads[0].size.overrides) and can_sample(context)
    lines: dict[object, str | None] = {
        build: None if context.children else "building",
        check_values: f"checking values at {size} size",
        check_who_did_the_work: "replaying its launches",
        take_times: "timing" if is_gpu else None,
        check_real_size: "sampling the real size" if is_sampled else None,
    }
    return lines.get(phase)


def _task_seed(context: Context) -> int:
    """Samples of one task get the same inputs, so that they can be compared."""
    return derived_seed(context.worker.settings.seed, context.task.id)


def _start_trials(
    context: Context, evidence: Evidence, varied: Variation | None = None
) -> tuple[Trials, Replays]:
    """Builds both models, and holds the card's lock until the context's resources are closed."""
    worker, health, seed = context.worker, context.workload.health, _task_seed(context)
    child, settings, target = context.children[-1], worker.settings, worker.target
    size, defences = context.workload.size, worker.defences
    reference = Reference(context.task, size, target.torch_device, seed, settings.precision, varied)
    replayer = worker.replay_process(child, size)
    pair = paired(target, reference, child, health, varied, replayer)
    context.resources.enter_context(pair)
    runner = TrialRunner(
        reference,
        Tolerances.of(settings, Defence.SCALED_TOLERANCE in defences),
        derived_seed(seed, varied is None),
        allows_non_finite=health.has_non_finite,
        checks_inputs=Defence.INPUT_CHECK in defences,
        passes_parameters=context.submission.is_bare_hip,
    )
    trials = Trials(
        runner, child, health, settings, defences, evidence, context.attempt.dump_folder
    )
    return trials, Replays(trials, child, replayer, health.remembers)


def _timed_calls(context: Context) -> TimedCalls:
    workload, settings = context.workload, context.worker.settings
    operator_count = len(workload.health.operators)
    return TimedCalls(workload.trials.runner, operator_count, settings, workload.evidence)


def _quick_workload_if_slow(context: Context) -> Workload | None:
    """Spares the emulator most trials at a size where the first one was slow.

    A few trials there meet the faults that need long rows or many tiles. The full schedule, at a
    much smaller size, meets those that need certain values.
    """
    worker, workload, attempt = context.worker, context.workload, context.attempt
    if worker.target.is_gpu or worker.settings.size == "full":
        return None
    is_fast = (
        _FAST.admits(workload.size.trace) and context.children[-1].lane_steps <= _FAST_LANE_STEPS
    )
    if is_fast or workload.is_quick or not attempt.may_use_quick_size:
        return None
    size = quick_size(context.task, workload.size, keeps_rows=attempt.doubt is not None)
    return Workload(size, is_quick=True) if size else None
