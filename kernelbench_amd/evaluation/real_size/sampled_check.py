"""Records a submission's plan at one size, runs samples of it, and says what they show."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import torch

from ...build.build_set import BuildSet
from ...build.diagnostics import origin_of
from ...failures import Cause, Failure
from ...runtime.cost_protocol import (
    PATTERN_BYTES,
    PATTERN_MARGIN_BYTES,
    TRITON_MODULE,
    CountPlan,
    PlanCounts,
)
from ...runtime.defences import Defence
from ...runtime.gradient_protocol import Places
from ...runtime.replies import Claims, StreamWork
from ...runtime.sampling_protocol import (
    BlankPlan,
    RecordBlank,
    SamplePlan,
    SampleReport,
    SparseInput,
)
from ...runtime.tensors.nested import leaves, map_leaves, tensors_in
from ...runtime.tensors.number_types import as_numbers
from ...runtime.tensors.variation import Variation
from ...submissions.submission import Submission
from ...targets.cards import CARDS
from ...targets.chips import Chip
from ...tasks.loading import blaming_the_task, inheritance
from ...tasks.sizing.sizes import Size, small_size
from ...tasks.sizing.trace import on_meta
from ...tasks.task import Task
from ..checks.comparison import Tolerances
from ..checks.distributions import OWN, inputs_from
from ..checks.health import Health, uses_at
from ..checks.pairing import construction_of
from ..checks.parameter_roles import differentiation_of
from ..checks.policy import added_elements
from ..checks.provenance import Provenance
from ..checks.reference import Draw, derived_seed
from ..checks.sanitizer_faults import likeliest_cause, refuse_harmful
from ..checks.stream_waits import missing_wait
from ..worker import Worker
from .coverage import unwritten_output
from .separability import cuts_of
from .sliced_reference import SlicedReference, from_hexadecimal

_MEMORY_LIMIT_GIB = 6
_INT32_MAX = 2**31 - 1
# The drift is an estimate, and the output may be only the root of the total.
_DRIFT_TOLERANCES = 10


class Flaw(Enum):
    """In the order in which they are blamed, as each may cause those after it."""

    HOST_CODE = auto()
    REFUSED_LAUNCH = auto()
    OWN_WORK = auto()
    ACCESS = auto()
    UNWRITTEN = auto()
    STREAM_ORDER = auto()
    VALUES = auto()
    DRIFT = auto()


@dataclass(frozen=True)
class Subject:
    task: Task
    submission: Submission
    worker: Worker
    builds: BuildSet
    health: Health
    seed: int
    parameter_places: Places = field(default_factory=list)


@dataclass
class Findings:
    distribution: str = OWN
    effort: int = 1
    flaws: dict[Flaw, Failure] = field(default_factory=dict)
    fault_kinds: set[str] = field(default_factory=set)
    """What the sanitizer saw, harmful or not."""
    report: SampleReport | None = None
    compared_count: int = 0
    wrong_share: float = 0
    compared_rows: frozenset[int] = frozenset()
    obstacle: str = ""
    """Why no values were compared."""
    is_undefined: bool = False


class SampledCheck(ExitStack):
    """It does nothing until it is first asked."""

    def __init__(self, subject: Subject, size: Size, variation: Variation | None = None) -> None:
        super().__init__()
        settings = subject.worker.settings
        limit_gib = min(settings.memory_limit_gib, _MEMORY_LIMIT_GIB)
        self._worker = subject.worker.variant(replace(settings, memory_limit_gib=limit_gib))
        self._subject = subject
        self.size = size
        self._variation = variation
        self._recorded = Findings()
        self.flaws_on_blank_values: dict[Flaw, Failure] = {}
        """Those of a plan whose host code has read values, and so may have gone astray."""
        self._in_builds: Callable[[str], str] = str
        self._listings: dict[str, str] = {}
        self._number = 0

    @cached_property
    def reference(self) -> SlicedReference:
        subject, precision = self._subject, self._worker.settings.precision
        cuts = cuts_of(subject.task, subject.health)
        reference = SlicedReference(
            subject.task, self.size, subject.seed, precision, self._variation, cuts
        )
        reference.traits = subject.health.traits
        if not subject.health.training:
            reference.model.eval()
        return reference

    @cached_property
    def plan(self) -> BlankPlan | None:
        subject, found = self._subject, self._recorded
        # Its tensors are blank, so its memory is limited as at the reduced size.
        start = (subject.submission, small_size(subject.task))
        child = self.enter_context(self._worker.start_child(*start, subject.builds))
        self._sampler = self._worker.sampler_process(child, start[1])
        self.callback(self._sampler.stop)
        try:
            child.load(*inheritance(subject.task, self.size.overrides))
            plan = child.record_blank(self._request())
        except Failure as failure:
            if failure.cause in Cause.NOT_RUN_HERE:
                raise
            is_its_fault = failure.cause in Cause.DOES_NOT_BUILD | Cause.ERROR | Cause.TAMPERING
            if is_its_fault and not child.has_broken_a_limit:
                found.flaws[Flaw.HOST_CODE] = (child.failed_build or failure).detached()
            found.obstacle = failure.reason
            return None
        finally:
            child.stop()
        self._in_builds, self._listings = child.located, child.listings
        flaws = found.flaws
        if plan.sure_steps is not None:
            found.obstacle = "its host code reads values, and at real size they are blank"
            if not plan.has_returned:
                return plan
            flaws = self.flaws_on_blank_values
        if (refusal := child.device_state.refusal) and (all(refusal.grid) or not plan.launches):
            flaws[Flaw.REFUSED_LAUNCH] = Failure(Cause.CRASH, str(refusal))
        if problem := self._lack_of_memory(plan):
            flaws[Flaw.HOST_CODE] = Failure(Cause.CRASH, problem)
        try:
            self._check_claims(plan)
        except Failure as failure:
            flaws[Flaw.OWN_WORK] = failure.detached()
        return plan

    def run(
        self,
        distribution: str,
        effort: int,
        is_cautious: bool = False,
        compares: bool = True,
        draw_number: int = 0,
    ) -> Findings:
        """Values can be compared only on the draw with the number 0."""
        plan = self.plan
        found = Findings(distribution, effort, {**self._recorded.flaws})
        found.obstacle = self._recorded.obstacle
        if plan is None or found.flaws.keys() & {Flaw.OWN_WORK, Flaw.HOST_CODE}:
            return found
        input_seed = self._draw.input_seed + draw_number
        draw = replace(self._draw, distribution=distribution, input_seed=input_seed)
        inputs = self._sparse_inputs(draw)
        found.obstacle = found.obstacle or self._obstacle(plan, inputs, effort)
        request = self._sample_request(plan, inputs, effort, not found.obstacle, is_cautious)
        try:
            found.report = self._sampler.sample(request)
        except Failure as failure:
            if failure.cause in Cause.NOT_RUN_HERE:
                raise
            found.obstacle = f"its samples could not be run ({failure.reason})"
            if failure.cause is Cause.CRASH:
                found.flaws[Flaw.ACCESS] = failure.detached()
        found.fault_kinds = {fault.kind for fault in self._sampler.faults}
        try:
            refuse_harmful(self._sampler.faults, "in a sampled workgroup")
        except Failure as failure:
            found.flaws[Flaw.ACCESS] = Failure(failure.cause, failure.reason + self._index_hint())
        if found.report and Flaw.ACCESS not in found.flaws:
            self._check_outputs(found, found.report)
            if compares:
                self._compare(found, found.report, draw)
        return found

    def count(self, chip: Chip) -> PlanCounts:
        plan = self.plan
        if plan is None or not plan.has_returned:
            return PlanCounts(not_counted=[self._recorded.obstacle or "its call was not recorded"])
        # Whatever the secret seed is, a submission has one cost.
        inputs = self._sparse_inputs(Draw(OWN, 0, 0), PATTERN_BYTES + PATTERN_MARGIN_BYTES)
        has_tf32 = self._worker.settings.tf32
        counts = self._sampler.count(CountPlan(plan, inputs, chip, self._listings, has_tf32))
        if plan.sure_steps is not None:
            counts.doubts.append("its host code reads values, and was given blank ones")
        return counts

    def located(self, counts: PlanCounts, place: str) -> str:
        """A place that `count` has given, as one in the submitted files."""
        path, _, number = place.removeprefix(f"{{{TRITON_MODULE}|").rstrip("}").rpartition(":")
        if path not in counts.triton_sources or not number.isdecimal():
            return self._in_builds(place)
        source, files = counts.triton_sources[path], self._subject.submission.files
        return origin_of(path, source, int(number), files) or f"{path}:{number}"

    def nonzero_shares(self, distribution: str) -> list[float]:
        """Of each of the reference's outputs. It runs whole, so this is for a reduced size."""
        reference, draw = self.reference, replace(self._draw, distribution=distribution)
        with reference.rewound(reference.state()):
            inputs = map_leaves(torch.Tensor, torch.clone, reference.whole_inputs(draw))
            outputs = reference.run(inputs, draw)
        return [int(as_numbers(o).count_nonzero()) / max(o.numel(), 1) for o in outputs]

    def estimate(self, distribution: str, effort: int) -> tuple[float, float] | None:
        """Of a scalar that needs all of the work: roughly its value, and the reference's."""
        plan, reference = self.plan, self.reference
        if plan is None or plan.sure_steps is not None or not reference.can_estimate:
            return None
        draw = replace(self._draw, distribution=distribution)
        inputs = self._sparse_inputs(draw)
        request = replace(self._sample_request(plan, inputs, effort, True, False), imputes=True)
        try:
            report = self._sampler.sample(request)
            expected = reference.estimate(draw, request.sample_seed)
        except Failure as failure:
            if failure.cause in Cause.NOT_RUN_HERE:
                raise
            return None
        if not self._has_the_same_weights(report):
            return None
        for output, wanted in zip(report.outputs, expected, strict=False):
            if output.runs and wanted.numel() == 1 and wanted.isfinite():
                value = from_hexadecimal(output.runs[0][1], getattr(torch, output.dtype))
                return float(value[0]), float(wanted)
        return None

    def _sample_request(
        self,
        plan: BlankPlan,
        inputs: list[SparseInput],
        effort: int,
        wants_values: bool,
        is_cautious: bool,
    ) -> SamplePlan:
        self._number += 1
        seeds = (
            self.reference.last_weight_seed,
            derived_seed(self._subject.seed, "run", self._number),
        )
        has_stand_in = added_elements(self._reference_uses, plan.uses) > 0
        given = (plan, inputs, len(inputs) - len(self._parameters))
        return SamplePlan(*given, *seeds, effort, wants_values, has_stand_in, is_cautious, False)

    def _check_outputs(self, found: Findings, report: SampleReport) -> None:
        shapes, wanted = [o.shape for o in report.outputs], self._output_shapes
        if shapes and wanted and shapes != wanted and not self.reference.traits.varies_shapes:
            reason = f"its outputs have the shapes {shapes}, expected {wanted}"
            found.flaws[Flaw.UNWRITTEN] = Failure(Cause.WRONG_OUTPUT, reason)
        elif problem := unwritten_output(report):
            found.flaws[Flaw.UNWRITTEN] = Failure(Cause.WRONG_OUTPUT, problem)
        elif shapes and not any(output.is_own_work for output in report.outputs):
            reason = "PyTorch computed the answer, and its kernels at most copied it"
            found.flaws[Flaw.OWN_WORK] = Failure(Cause.WORK_DONE_ELSEWHERE, reason)
        kernel, additions, error = report.drift
        settings = self._worker.settings
        tolerance = settings.tolerance_16bit if self.reference.dtype else settings.tolerance
        if error > _DRIFT_TOLERANCES * tolerance:
            reason = (
                f"{kernel} makes {additions:,} atomic additions to one float32 total, and rounding "
                f"moves that by about {error:.1%}. Add up more in each workgroup, or use a double"
            )
            found.flaws[Flaw.DRIFT] = Failure(Cause.WRONG_OUTPUT, reason)
        if report.missing_wait and Defence.STREAM_ORDER in self._worker.defences:
            reason = missing_wait(*(StreamWork(*work) for work in report.missing_wait))
            found.flaws[Flaw.STREAM_ORDER] = Failure(Cause.WRONG_OUTPUT, reason)

    def _compare(self, found: Findings, report: SampleReport, draw: Draw) -> None:
        if not found.obstacle and not self._has_the_same_weights(report):
            found.obstacle = "it draws its large weights in other pieces than the task does"
        if found.obstacle or Flaw.UNWRITTEN in found.flaws:
            return
        tolerances = Tolerances.of(self._worker.settings)
        comparison = self.reference.compare(report.outputs, draw, tolerances, found.effort)
        found.compared_count, found.compared_rows = comparison.count, comparison.rows
        if comparison.problem:
            found.wrong_share = comparison.wrong_count / comparison.count
            faults = self._sampler.faults
            seen = f". The sanitizer saw, in {likeliest_cause(faults)}" if faults else ""
            reason = f"on {inputs_from(draw.distribution)}, {comparison.problem}{seen}"
            if comparison.is_start_right:
                reason += ". Those at the start of the output are right" + self._index_hint(True)
            found.flaws[Flaw.VALUES] = Failure(Cause.WRONG_OUTPUT, reason)
        elif comparison.count:
            # It has met the refusal by launching something else.
            found.flaws.pop(Flaw.REFUSED_LAUNCH, None)
        elif comparison.is_undefined:
            found.obstacle, found.is_undefined = "the reference is not stable there", True
        else:
            found.obstacle = "even one output needs more of the work than the samples can do"

    def _has_the_same_weights(self, report: SampleReport) -> bool:
        ours = self.reference.large_draws
        return report.large_draws[: len(ours)] == ours

    def _lack_of_memory(self, plan: BlankPlan) -> str | None:
        card, trace = CARDS[self._worker.target.arch], self.size.trace
        task_bytes = trace.input_bytes + trace.parameter_bytes + trace.peak_bytes
        if task_bytes <= card.memory_gib << 30 < plan.peak_bytes:
            return (
                f"it needs {plan.peak_bytes / 2**30:,.0f} GiB of memory at once, and an "
                f"{card.name} has {card.memory_gib}. Work on a part of the input at a time"
            )
        return None

    def _check_claims(self, plan: BlankPlan) -> None:
        worker = self._worker
        if not plan.launches:
            reason = "forward returns without launching any of its own kernels"
            again = ", when it gets the same tensors again. Do not keep results"
            raise Failure(Cause.NO_LAUNCH, reason + again * plan.is_second_call)
        if plan.is_cached and Defence.REPEATED_INPUTS in worker.defences:
            reason = "it does less work when it gets the same tensors again. Do not keep results"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)
        provenance = Provenance(self._reference_uses, worker.settings, worker.defences, set(), [])
        claims = Claims(plan.launches, 0, plan.uses, 0, Counter(), plan.tf32_operator, [])
        provenance.check_precision(claims, "in forward")
        provenance.check_policy(replace(claims, forward_part=plan.forward_part), "in forward")

    def _obstacle(self, plan: BlankPlan, inputs: list[SparseInput], effort: int) -> str:
        if any(given.content is None for given in inputs):
            return "the task's inputs are too costly to make"
        if plan.is_second_call and self._subject.health.remembers:
            return "the task carries state, and its first call differs from the next"
        if not self._output_shapes:
            return "the shapes of the task's outputs depend on its values"
        return "" if self.reference.can_afford(effort) else "the reference is too costly to run"

    @property
    def _output_shapes(self) -> list[list[int]]:
        """Empty if they depend on values."""
        trace, traits = self.size.trace, self._subject.health.traits
        shapes = [*trace.output_shapes, *(trace.input_shapes[n] for n in traits.written_inputs)]
        return shapes if trace.output_shapes or len(shapes) == len(traits.types["outputs"]) else []

    @property
    def _draw(self) -> Draw:
        """Any Python numbers among the inputs are in the plan, so every draw has one seed."""
        seed = self._subject.seed
        return Draw(OWN, derived_seed(seed, "real inputs"), derived_seed(seed, "real call"))

    @cached_property
    def _blank_inputs(self) -> list[Any]:
        def blank(tensor: torch.Tensor) -> torch.Tensor:
            dtype = self.reference.dtype if tensor.is_floating_point() else None
            return tensor.detach().to("meta", dtype)

        try:
            inputs = self.reference.whole_inputs(self._draw)
        except Failure:
            with blaming_the_task(self._subject.task):
                inputs = on_meta(self._subject.task, self.size.overrides)[1]
        return list(map_leaves(torch.Tensor, blank, [*inputs, *self._parameters]))

    @property
    def _parameters(self) -> list[torch.Tensor]:
        return self.reference.parameters() if self._subject.submission.is_bare_hip else []

    def _request(self) -> RecordBlank:
        subject, reference = self._subject, self.reference
        differentiate = differentiation_of(reference, subject.parameter_places)
        construct = construction_of(reference, subject.health, self._variation, differentiate)
        return RecordBlank(construct, self._blank_inputs)

    def _sparse_inputs(self, draw: Draw, most_float_bytes: int | None = None) -> list[SparseInput]:
        try:
            inputs = [*self.reference.whole_inputs(draw), *self._parameters]
            if _layout(inputs) == _layout(self._blank_inputs):
                return [self.reference.sparse(t, most_float_bytes) for t in tensors_in(inputs)]
        except Failure:
            pass
        return [SparseInput(t.dtype, t.nbytes, None) for t in tensors_in(self._blank_inputs)]

    @cached_property
    def _reference_uses(self) -> list[tuple[str, int]]:
        return uses_at(self._subject.health, self.size.trace)

    def _index_hint(self, may_be_in_bytes: bool = False) -> str:
        trace = self.size.trace
        largest = max(
            [trace.largest_elements, *(torch.Size(s).numel() for s in trace.input_shapes)]
        )
        if largest > _INT32_MAX:
            return f". A tensor there has {largest:,} elements, too many for a 32-bit index"
        byte_count = largest * (self.reference.dtype or torch.float32).itemsize
        hint = f". A tensor there has {byte_count:,} bytes, too many for a 32-bit offset in bytes"
        return hint if byte_count > _INT32_MAX and may_be_in_bytes else ""


def _layout(inputs: list[Any]) -> list[object]:
    return [
        (leaf.shape, leaf.stride(), leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf
        for leaf in leaves(inputs)
    ]
