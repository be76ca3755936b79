"""Whether the submission's own kernels did the work, by what its replays show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ...failures import Cause, Failure
from ...runtime.defences import Defence
from ...runtime.replies import Claims, ReplayReport
from ...runtime.tensors.number_types import WIDE_FLOATS
from ...runtime.tensors.operators import CONVOLUTION, PRODUCT, family
from ...runtime.tensors.summaries import Summary, summarise
from ...runtime.tensors.value_trace import TracedValue
from ...settings import Settings
from .lineage import Credit, Earlier, credit_for, is_one_multiple, multiples_of_pytorchs_numbers
from .passes import Pass, Work, by_pass
from .policy import added_elements, computing_names, family_counts, replaced_families
from .trial import Trial

# The launches of a replay, and its operators with their sizes.
_Path = tuple[frozenset[tuple[str, int]], frozenset[tuple[tuple[str, int], int]]]
_NEARLY_ALL = 0.75
_MOST_IN_ARGUMENTS = 1 << 18


class Provenance:
    """Each check raises a `Failure` at the first fault."""

    def __init__(
        self,
        reference: list[tuple[str, int]],
        settings: Settings,
        defences: frozenset[Defence],
        kept_operators: set[str],
        notes: list[tuple[str, str]],
    ) -> None:
        """It adds to `kept_operators` and `notes`."""
        self.notes = notes
        self.passes = [
            PassProvenance(kind, uses, settings, defences, kept_operators, notes)
            for kind, uses in by_pass(reference).items()
        ]
        if len(self.passes) > 1 and self.passes[1].needs_kernels and settings.policy != "strict":
            self.passes[0].needs_kernels = False  # It may replace only the backward pass.
        self._forbids_tf32 = not settings.tf32 and Defence.PRECISION_WATCH in defences

    def check_claims(self, claims: Claims, where: str) -> None:
        """For what the submission's process admits."""
        self.check_precision(claims, where)
        for each in self.passes:
            each.check_claims(claims, where)

    def check_policy(self, claims: Claims, where: str) -> None:
        for each in self.passes:
            each.check_policy(claims, where)

    def check_replay(self, trial: Trial[ReplayReport], where: str) -> None:
        """For what one replay shows by itself."""
        if not trial.answer.report.kernels and self.passes[0].counts_launches:
            raise Failure(Cause.NO_LAUNCH, f"{where}: it launches none of its own kernels")
        for each in self.passes:
            each.check_replay(trial, where)

    def conclude(self) -> None:
        """For what only all the calls together show."""
        for each in self.passes:
            each.conclude()

    def check_precision(self, claims: Claims, where: str) -> None:
        if claims.tf32_operator and self._forbids_tf32:
            reason = (
                f"{where}: it switched TF32 on for PyTorch's {claims.tf32_operator}, which the "
                "reference runs in float32. The setting tf32 allows it on both sides."
            )
            raise Failure(Cause.TAMPERING, reason, finding="precision_flag")


class PassProvenance:
    def __init__(
        self,
        kind: Pass,
        reference: list[tuple[str, int]],
        settings: Settings,
        defences: frozenset[Defence],
        kept_operators: set[str],
        notes: list[tuple[str, str]],
    ) -> None:
        self.kind = kind
        self.counts_launches = Defence.LAUNCH_COUNT in defences
        # The backward of a sum only spreads its upstream gradient, and that of a view does less.
        work = computing_names(reference) if kind is Pass.BACKWARD else reference
        self.needs_kernels = kind is Pass.ONLY or bool(work)
        self._kept_operators = kept_operators
        self._notes = notes
        self._reference = reference
        self._settings = settings
        self._defences = defences
        self._is_first_call = True
        self._accused: dict[_Path, str] = {}
        self._cleared: set[_Path] = set()
        self._multiples: dict[_Path, list[list[float]]] = defaultdict(list)
        self._constants: set[Summary] | None = None

    def check_claims(self, claims: Claims, where: str) -> None:
        is_first, self._is_first_call = self._is_first_call, False
        self._require_launch(work := self.kind.work_in(claims), where)
        if claims.uses is None:
            return
        if not is_first:
            self.check_policy(claims, where)
        elif self._names(work) and not self._replaced(work) and self.needs_kernels:
            # Once, it may pack its weights with PyTorch, or check its kernel's result against it.
            self._notes.append(("self_check", "PyTorch computed the first call's answer too"))

    def check_replay(self, trial: Trial[ReplayReport], where: str) -> None:
        report = trial.answer.report
        self.check_policy(report, where)
        if not self.needs_kernels:
            return
        replaced = self._replaced(work := self.kind.work_in(report))
        numbers = {
            v.summary for v in report.values if v.sources is None and v.summary.elements == 1
        }
        self._constants = numbers if self._constants is None else numbers & self._constants
        credit = self._credit(trial, replaced)
        path = (frozenset(report.kernels.items()), frozenset(Counter(report.uses).items()))
        if credit == Credit.KERNELS:
            self._note_multiples(trial, path, replaced)
            self._cleared.add(path)
        elif credit == Credit.PYTORCH:
            # It may have done so in the other pass.
            names = self._names(work) or self._names(Pass.ONLY.work_in(report))
            who = f"PyTorch ({_listed(names)})" if names else "host code"
            reason = f"{who} computed the answer, and its kernels at most rescaled or copied it"
            self._accused.setdefault(path, f"{where}: {self._about(reason)}")

    def conclude(self) -> None:
        for path, reason in self._accused.items():
            # On another input the same path may have needed the kernels, as ReLU needs a negative.
            if path not in self._cleared:
                raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)
        if any(map(is_one_multiple, self._multiples.values())):
            reason = "PyTorch computed the answer, and its kernels only multiplied it by a constant"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, self._about(reason))

    def check_that_kernels_matter(self, muted_trials: Iterable[Trial[Any]]) -> None:
        """With its launches skipped, an honest submission has to go wrong on some input."""
        reason = "its output is still right when its launches are skipped, so they do not make it"
        had_answer = False
        for trial in muted_trials:
            if trial.expectation.accepts_plainly(self.kind.alone(trial, trial.answer.outputs)):
                continue
            if not isinstance(trial.answer.report, ReplayReport):
                return
            if self._does_only_a_sliver(trial):
                reason = (
                    "PyTorch makes nearly all of its output, by other operators than the task's"
                )
                continue
            if self._has_answer_in_arguments(trial):
                reason = "its host code has the answer, and hands it to a kernel as arguments"
                continue
            replaced = self._replaced(self.kind.work_in(trial.answer.report))
            credit = self._credit(trial, replaced, is_muted=True)
            had_answer |= credit == Credit.PYTORCH
            if credit == Credit.KERNELS or not had_answer:
                return
            reason = "with its launches skipped it still has the answer, so they only copy it"
        raise Failure(Cause.WORK_DONE_ELSEWHERE, self._about(reason))

    def _does_only_a_sliver(self, muted: Trial[ReplayReport]) -> bool:
        """An in-place clamp also changes few elements, but it gives PyTorch no new work."""
        uses, expectation = self.kind.work_in(muted.answer.report).uses, muted.expectation
        sizes = [output.numel() for output in expectation.outputs]
        elements = sum(sizes[index] for index in self.kind.outputs_in(muted))
        if not elements or added_elements(self._reference, uses) < _NEARLY_ALL * elements:
            return False
        share = expectation.share_right(self.kind.alone(muted, muted.answer.outputs))
        return (1 - share) * sum(sizes) <= (1 - _NEARLY_ALL) * elements

    def _credit(
        self, trial: Trial[ReplayReport], replaced: set[str], is_muted: bool = False
    ) -> Credit:
        report, expected = trial.answer.report, trial.expectation.outputs
        own = self.kind.outputs_in(trial)
        if not (own and report.values) or Defence.VALUE_TRACE not in self._defences:
            return Credit.UNKNOWN
        values = [self._believed(value, report.library_calls) for value in report.values]
        count = report.forward_part.value_count if report.forward_part else len(values)
        if is_muted:
            outputs, returned = [summarise(expected[index]) for index in own], []
            values = values[:count] if self.kind is Pass.FORWARD else values
        else:
            returned = [report.returned[index] for index in own]
            outputs = [values[index].summary for index in returned]
        earlier = Earlier()
        if self.kind is Pass.BACKWARD:
            sizes = (expected[index].numel() for index in Pass.FORWARD.outputs_in(trial))
            earlier = Earlier(count, may_be_rescaled=1 in sizes)

        def of_reference() -> Sequence[TracedValue]:
            return self.kind.of_reference(trial.expectation.values())

        constants = self._constants or ()
        return credit_for(values, outputs, returned, replaced, of_reference, constants, earlier)

    def _believed(self, value: TracedValue, library_calls: Counter[str]) -> TracedValue:
        """No replay shows what a library read. Only a product that the task has a use for, as
        after im2col, is taken to have needed the kernels before it.
        """
        if value.operator is None or value.operator not in library_calls:
            return value
        products = {PRODUCT, CONVOLUTION}
        families = {family(name) for name, _ in self._reference}
        has_use = families & products or any("attention" in name for name in families)
        is_product = family_counts({value.operator: 1}).keys() & products
        return value if has_use and is_product else value._replace(sources=[])

    def _note_multiples(self, trial: Trial[ReplayReport], path: _Path, replaced: set[str]) -> None:
        report, own = trial.answer.report, self.kind.outputs_in(trial)
        outputs = [report.values[report.returned[index]].summary for index in own]
        # An operator on a single number may be just what the kernel stands for.
        is_allowed = any(size == 1 and family(name) in replaced for name, size in self._reference)
        if [output.elements for output in outputs] == [1] and outputs[0].mean and not is_allowed:
            ratios = multiples_of_pytorchs_numbers(report.values, outputs[0].mean)
            self._multiples[path].append(ratios)

    def _names(self, work: Work) -> set[str]:
        names = {*computing_names(work.uses), *work.library_calls}
        self._kept_operators |= names
        return names

    def _replaced(self, work: Work) -> set[str]:
        return replaced_families(self._reference, work.uses, family_counts(work.library_calls))

    def check_policy(self, call: Claims | ReplayReport, where: str) -> None:
        self._require_launch(work := self.kind.work_in(call), where)
        names = self._names(work)
        if not names or Defence.OPERATOR_POLICY not in self._defences:
            return
        if self._settings.policy == "strict":
            reason = f"the strict policy allows no PyTorch operator, and it ran {_listed(names)}"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, f"{where}: {self._about(reason)}")
        if self._reference and self.needs_kernels and not self._replaced(work):
            reason = self._about("its kernels replace none of the reference's operators")
            raise Failure(
                Cause.WORK_DONE_ELSEWHERE, f"{where}: {reason}: PyTorch ran {_listed(names)}"
            )

    def _require_launch(self, work: Work, where: str) -> None:
        is_asked = self.kind is not Pass.ONLY and self.needs_kernels and self.counts_launches
        if is_asked and work.launches <= 0:
            names, made = (
                self._names(work),
                "gradients" if self.kind is Pass.BACKWARD else "outputs",
            )
            reason = (
                f"{where}: its {self.kind} launches none of its own kernels"
                + f", and PyTorch ran {_listed(names)}" * bool(names)
                + f". The {made} have to come from its own kernels"
            )
            raise Failure(Cause.NO_LAUNCH, reason)

    def _about(self, reason: str) -> str:
        return reason if self.kind is Pass.ONLY else f"in its {self.kind} pass, {reason}"

    def _has_answer_in_arguments(self, muted: Trial[ReplayReport]) -> bool:
        values, own = muted.answer.report.argument_values, self.kind.outputs_in(muted)
        answer = list(muted.expectation.outputs)
        outputs = [answer[index] for index in own]
        if not values or any(
            o.numel() > _MOST_IN_ARGUMENTS or o.dtype not in WIDE_FLOATS for o in outputs
        ):
            return False
        if all(summarise(output).is_blank for output in outputs):
            return False  # A clamp is given its limit, which may then be all of its output.
        for index, output in zip(own, outputs, strict=True):
            given = torch.tensor(values, dtype=torch.float64, device=output.device)
            middles = (given[1:] + given[:-1]) / 2
            answer[index] = given[torch.bucketize(output.double(), middles)].to(output.dtype)
        return muted.expectation.accepts_plainly(answer)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
