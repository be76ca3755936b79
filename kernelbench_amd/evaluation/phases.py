"""The phases of an evaluation, in their order. Each may raise a `Failure`."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from ..failures import Cause, Failure
from ..results import MeasuredBy
from ..runtime.defences import Defence
from ..runtime.tensors.variation import Variation
from ..tasks.loading import inheritance
from ..tasks.sizing.shrink import Budget
from ..tasks.sizing.sizes import choose_size, quick_size
from .checks.comparison import Tolerances
from .checks.constant_parameters import needs_constant_parameters
from .checks.health import check_health
from .checks.missing_barriers import check_staggered_waves
from .checks.pairing import construct, paired, prepare
from .checks.reference import Reference, derived_seed
from .checks.replays import Replays
from .checks.schedule import (
    Step,
    brief_schedule,
    full_schedule,
    most_telling,
    short_schedule,
    usable,
)
from .checks.trial import TrialRunner
from .checks.trials import Evidence, Trials
from .context import Context, Workload
from .performance.environment import environment_of
from .performance.performance import performance_of
from .performance.timed_calls import TimedCalls
from .sampling_phases import check_real_size, needs_samples, start_sampling_early
from .shapes.shape_health import TRIVIAL, health_at
from .shapes.turns import check_turn, model_of

# Within these a call takes about a tenth of a second. Counts, unlike times, repeat with the seed.
_FAST = Budget(elements=1 << 20, parameter_bytes=8 << 20, flops=100_000_000)
_FAST_LANE_STEPS = 4_000_000


def check_source(context: Context) -> None:
    if context.submission.defect:
        # A compiler would take long to refuse it, and would not say why.
        raise Failure(Cause.BAD_SOURCE, context.submission.defect)


def take_card(context: Context) -> None:
    context.worker = context.worker.on_card()


def choose_workloads(context: Context) -> None:
    settings, target = context.worker.settings, context.worker.target
    run = context.attempt.shape_run
    # Only a listed shape is worth the wait for the emulator at its full size.
    wanted = settings.size if context.is_listed or target.is_gpu else "auto"
    size = context.attempt.size or (run and run.size) or choose_size(context.task, wanted, target)
    context.workloads.append(Workload(size))


def check_task(context: Context) -> None:
    worker, workload = context.worker, context.workload
    if not ((run := context.attempt.shape_run) and (sweep := context.attempt.sweep)):
        workload.health = check_health(context.task, workload.size, worker.target, worker.settings)
    else:
        listed = sweep.declared.listed
        found = health_at(run, listed, context.task, workload.size, worker.target, worker.settings)
        workload.health = found.health
        if not workload.is_quick and (found.unfair_defences or found.lack_of_work):
            context.worker = worker.variant(worker.settings, found.unfair_defences)
        if not workload.is_quick and found.lack_of_work:
            context.has_work, workload.health = False, replace(found.health, problem=None)
            context.notes.append((TRIVIAL, found.lack_of_work))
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
    chance = random.Random(derived_seed(context.seed, "order"))
    conditions = (workload.size.trace, worker.settings, worker.defences)
    first, *rest = full_schedule(trials.distributions, *conditions, chance)
    trials.run([first])
    start_sampling_early(context)
    if context.is_listed and context.has_work:
        quick = _quick_workload_if_slow(context)
        context.workloads += filter(None, [quick])
        workload.is_brief = quick is not None
    else:
        # The listed shapes have had the trials that look for a cache, and the rest look at values.
        rest = list(map(Step, chance.sample(trials.distributions, len(trials.distributions))))
        is_small = (run := context.attempt.shape_run) and run.size
        workload.is_brief = context.attempt.may_use_quick_size and (
            not is_small or _is_slow(context)
        )
    if workload.is_brief:
        rest = brief_schedule(trials.distributions, chance)
        workload.replays.distributions = most_telling(trials.distributions)
    trials.run(rest)


def check_shapes_in_turn(context: Context) -> None:
    """One process gets them all. So does one instance, while the constructor's input stays."""
    worker, health, child = context.worker, context.workload.health, context.children[-1]
    run, device = context.attempt.shape_run, worker.target.torch_device
    assert run is not None
    built = None
    for number, (shape, size) in enumerate(run.turns):
        task = context.task.with_constants(shape.constants)
        reference = Reference(task, size, device, context.seed, worker.settings.precision)
        model = model_of(reference.init_arguments, reference.model)
        with ExitStack() as held:
            if not number:
                context.resources.enter_context(paired(worker.target, reference, child, health))
            else:
                held.enter_context(reference.on_device())
                prepare(reference, health)
                if model != built or health.remembers:
                    construct(reference, child, health)
            runner = _trial_runner(context, reference, derived_seed(context.seed, number))
            names = usable(health.distributions, worker.defences)
            check_turn(run, number, runner, child, most_telling(names))
        context.workload.evidence.trials += 1
        built = model


def check_who_did_the_work(context: Context) -> None:
    workload = context.workload
    with workload.trials.finishing_kernelbenchs_trials():
        workload.trials.check_repeats()
        if context.is_listed and context.has_work and not workload.is_brief:
            workload.trials.require_that_trials_can_tell()
        workload.replays.check_plans()
        if _staggers_waves(context) and not workload.replays.plan:
            workload.trials.record_on_own_inputs()


def take_times(context: Context) -> None:
    if context.worker.target.is_gpu and context.is_timed:
        context.workload.evidence.environment = environment_of(context.worker.target)
        _timed_calls(context).take(context.workload.replays, context.children[-1])


def check_that_kernels_matter(context: Context) -> None:
    """After the timed calls, since it may leave the submission in any state, or crash it."""
    context.workload.replays.conclude(context.workload.evidence.samples)


def check_barriers(context: Context) -> None:
    if _staggers_waves(context):
        workload, child = context.workload, context.children[-1]
        if obstacle := check_staggered_waves(workload.trials, workload.replays, child):
            message = f"it was not checked for missing barriers, as {obstacle}"
            workload.evidence.notes.append(("not_staggered", message))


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


def report_performance(context: Context) -> None:
    if not context.is_listed:
        return
    first = context.workloads[0]
    subject = (context.task, first.size, context.submission)
    context.performance = performance_of(*subject, first.evidence.samples, context.worker)
    context.notes += context.performance.notes


def doing(phase: Callable[[Context], None], context: Context) -> str | None:
    """The line of progress for a phase that is about to start, if it has one."""
    if (sweep := context.attempt.sweep) and not context.attempt.doubt:
        if phase is choose_workloads:
            return sweep.doing()
        if sweep.judged:
            return None
    if phase is choose_workloads:
        return (
            "checking again, to confirm a failure" if context.attempt.doubt else "reading the task"
        )
    if not context.started_count:
        return None
    workload, is_gpu = context.workload, context.worker.target.is_gpu
    size = "a smaller" if workload.is_quick else "a reduced" if workload.size.overrides else "full"
    lines: dict[object, str | None] = {
        build: None if context.children else "building",
        check_values: f"checking values at {size} size",
        check_who_did_the_work: "replaying its launches",
        take_times: "timing" if is_gpu else None,
        check_real_size: "sampling the real size" if needs_samples(context) else None,
    }
    return lines.get(phase)


def _staggers_waves(context: Context) -> bool:
    """Only a card has staggered code. The emulator runs every call in that way."""
    is_on = {Defence.SANITIZER, Defence.REPLAY} <= context.worker.defences
    return is_on and bool(context.children[-1].staggered_code)


def _start_trials(
    context: Context, evidence: Evidence, varied: Variation | None = None
) -> tuple[Trials, Replays]:
    """Builds both models, and holds the card's lock until the context's resources are closed."""
    worker, health, seed = context.worker, context.workload.health, context.seed
    child, settings, target = context.children[-1], worker.settings, worker.target
    size, defences = context.workload.size, worker.defences
    reference = Reference(context.task, size, target.torch_device, seed, settings.precision, varied)
    replayer = worker.replay_process(child, size)
    pair = paired(target, reference, child, health, varied, replayer)
    context.resources.enter_context(pair)
    runner = _trial_runner(context, reference, derived_seed(seed, varied is None))
    trials = Trials(
        runner, child, health, settings, defences, evidence, context.attempt.trial_dump_folder
    )
    return trials, Replays(trials, child, replayer, health.remembers)


def _trial_runner(context: Context, reference: Reference, seed: int) -> TrialRunner:
    settings, defences = context.worker.settings, context.worker.defences
    return TrialRunner(
        reference,
        Tolerances.of(settings, Defence.SCALED_TOLERANCE in defences),
        seed,
        allows_non_finite=context.workload.health.has_non_finite,
        checks_inputs=Defence.INPUT_CHECK in defences,
        passes_parameters=context.submission.is_bare_hip,
    )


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
    if not _is_slow(context) or workload.is_quick or not attempt.may_use_quick_size:
        return None
    size = quick_size(context.task, workload.size, keeps_rows=attempt.doubt is not None)
    return Workload(size, is_quick=True) if size else None


def _is_slow(context: Context) -> bool:
    is_light = _FAST.admits(context.workload.size.trace)
    is_fast = is_light and context.children[-1].lane_steps <= _FAST_LANE_STEPS
    return not (is_fast or context.worker.target.is_gpu)
