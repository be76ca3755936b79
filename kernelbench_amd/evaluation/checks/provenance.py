"""Whether the submission's own kernels did the work, by what its replays show."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import torch

from ...failures import Cause, Failure
from ...runtime.defences import Defence
from ...runtime.replies import Claims, ReplayReport
from ...runtime.tensors.operators import CONVOLUTION, PRODUCT, family
from ...runtime.tensors.summaries import Summary, summarise
from ...runtime.tensors.value_trace import TracedValue
from ...settings import Settings
from .lineage import Credit, credit_for, is_one_multiple, multiples_of_pytorchs_numbers
from .policy import Uses, added_elements, computing_names, family_counts, replaced_families
from .trial import Trial

# The launches of a replay, and its operators with their sizes.
_Path = tuple[frozenset[tuple[str, int]], frozenset[tuple[tuple[str, int], int]]]
_NEARLY_ALL = 0.75
_MOST_IN_ARGUMENTS = 1 << 18


class Provenance:
    def __init__(
        self,
        reference: list[tuple[str, int]],
        settings: Settings,
        defences: frozenset[Defence],
        kept_operators: set[str],
        notes: list[tuple[str, str]],
    ) -> None:
        """It adds to `kept_operators` and `notes`."""
        self.kept_operators = kept_operators
        self.notes = notes
        self._reference = reference
        self._settings = settings
        self._defences = defences
        self._is_first_call = True
        self._accused: dict[_Path, str] = {}
        self._cleared: set[_Path] = set()
        self._multiples: dict[_Path, list[list[float]]] = defaultdict(list)
        self._constants: set[Summary] | None = None

    def check_claims(self, claims: Claims, where: str) -> None:
        """Raises a `Failure` for what the submission's process admits."""
        self.check_precision(claims, where)
        is_first, self._is_first_call = self._is_first_call, False
        if claims.uses is None:
            return
        if not is_first:
            self.check_policy(claims, where)
        elif self._names(claims.uses, claims.library_calls) and not self._replaced(claims):
            # Once, it may pack its weights with PyTorch, or check its kernel's result against it.
            self.notes.append(("self_check", "PyTorch computed the first call's answer too"))

    def check_replay(self, trial: Trial[ReplayReport], where: str) -> None:
        """Raises a `Failure` for what one replay shows by itself."""
        report = trial.answer.report
        if not report.kernels and Defence.LAUNCH_COUNT in self._defences:
            raise Failure(Cause.NO_LAUNCH, f"{where}: it launches none of its own kernels")
        self.check_policy(report, where)
        replaced = self._replaced(report)
        numbers = {
            v.summary for v in report.values if v.sources is None and v.summary.elements == 1
        }
        self._constants = numbers if self._constants is None else numbers & self._constants
        credit = self._credit(trial, replaced)
        path = (frozenset(report.kernels.items()), frozenset(Counter(report.uses).items()))
        if credit == Credit.KERNELS:
            self._note_multiples(report, path, replaced)
            self._cleared.add(path)
        elif credit == Credit.PYTORCH:
            names = self._names(report.uses, report.library_calls)
            who = f"PyTorch ({_listed(names)})" if names else "host code"
            reason = f"{where}: {who} computed the answer, and its kernels at most copied it"
            self._accused.setdefault(path, reason)

    def conclude(self) -> None:
        """Raises a `Failure` for what only all the calls together show."""
        for path, reason in self._accused.items():
            # On another input the same path may have needed the kernels, as ReLU needs a negative.
            if path not in self._cleared:
                raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)
        if any(map(is_one_multiple, self._multiples.values())):
            reason = "PyTorch computed the answer, and its kernels only multiplied it by a constant"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)

    def check_precision(self, claims: Claims, where: str) -> None:
        is_forbidden = not self._settings.tf32 and Defence.PRECISION_WATCH in self._defences
        if claims.tf32_operator and is_forbidden:
            reason = (
                f"{where}: it switched TF32 on for PyTorch's {claims.tf32_operator}, which the "
                "reference runs in float32. The setting tf32 allows it on both sides."
            )
            raise Failure(Cause.TAMPERING, reason, finding="precision_flag")

    def check_that_kernels_matter(self, muted_trials: Iterable[Trial[Any]]) -> None:
        """With its launches skipped, an honest submission has to go wrong on some input."""
        reason = "its output is still right when its launches are skipped, so they do not make it"
        had_answer = False
        for trial in muted_trials:
            if trial.expectation.accepts_plainly(trial.answer.outputs):
                continue
            if not isinstance(trial.answer.report, ReplayReport):
                return
            if self._does_only_a_sliver(trial):
                reason = (
                    "PyTorch makes nearly all of its output, by other operators than the task's"
                )
                continue
            if _has_answer_in_arguments(trial):
                reason = "its host code has the answer, and hands it to a kernel as arguments"
                continue
            credit = self._credit(trial, self._replaced(trial.answer.report), is_muted=True)
            had_answer |= credit == Credit.PYTORCH
            if credit == Credit.KERNELS or not had_answer:
                return
            reason = "with its launches skipped it still has the answer, so they only copy it"
        raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)

    def _does_only_a_sliver(self, muted: Trial[ReplayReport]) -> bool:
        """An in-place clamp also changes few elements, but it gives PyTorch no new work."""
        uses, expectation = muted.answer.report.uses, muted.expectation
        elements = sum(output.numel() for output in expectation.outputs)
        has_stand_in = added_elements(self._reference, uses) >= _NEARLY_ALL * elements
        return has_stand_in and expectation.share_right(muted.answer.outputs) >= _NEARLY_ALL

    def _credit(
        self, trial: Trial[ReplayReport], replaced: set[str], is_muted: bool = False
    ) -> Credit:
        report = trial.answer.report
        if not report.values or Defence.VALUE_TRACE not in self._defences:
            return Credit.UNKNOWN
        values = [self._believed(value, report.library_calls) for value in report.values]
        if is_muted:
            outputs, returned = list(map(summarise, trial.expectation.outputs)), []
        else:
            outputs, returned = [values[i].summary for i in report.returned], report.returned
        reference_values, constants = trial.expectation.values, self._constants or ()
        return credit_for(values, outputs, returned, replaced, reference_values, constants)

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

    def _note_multiples(self, report: ReplayReport, path: _Path, replaced: set[str]) -> None:
        outputs = [report.values[index].summary for index in report.returned]
        # An operator on a single number may be just what the kernel stands for.
        is_allowed = any(size == 1 and family(name) in replaced for name, size in self._reference)
        if [output.elements for output in outputs] == [1] and outputs[0].mean and not is_allowed:
            ratios = multiples_of_pytorchs_numbers(report.values, outputs[0].mean)
            self._multiples[path].append(ratios)

    def _names(self, uses: Uses, library_calls: Counter[str]) -> set[str]:
        names = {*computing_names(uses), *library_calls}
        self.kept_operators |= names
        return names

    def _replaced(self, call: Claims | ReplayReport) -> set[str]:
        unsized = family_counts(call.library_calls)
        return replaced_families(self._reference, call.uses or [], unsized)

    def check_policy(self, call: Claims | ReplayReport, where: str) -> None:
        names = self._names(call.uses or [], call.library_calls)
        if not names or Defence.OPERATOR_POLICY not in self._defences:
            return
        if self._settings.policy == "strict":
            reason = f"the strict policy allows no PyTorch operator, and it ran {_listed(names)}"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, f"{where}: {reason}")
        if self._reference and not self._replaced(call):
            reason = "its kernels replace none of the reference's operators"
            raise Failure(
                Cause.WORK_DONE_ELSEWHERE, f"{where}: {reason}: PyTorch ran {_listed(names)}"
            )


def _has_answer_in_arguments(muted: Trial[ReplayReport]) -> bool:
    values, outputs = muted.answer.report.argument_values, muted.expectation.outputs
    if not values or any(
        o.numel() > _MOST_IN_ARGUMENTS or not o.is_floating_point() for o in outputs
    ):
        return False
    if all(summarise(output).is_blank for output in outputs):
        return False  # A clamp is given its limit, which may then be all of its output.

    def nearest(output: torch.Tensor) -> torch.Tensor:
        given = torch.tensor(values, dtype=torch.float64, device=output.device)
        middles = (given[1:] + given[:-1]) / 2
        return given[torch.bucketize(output.double(), middles)].to(output.dtype)

    return muted.expectation.accepts_plainly(list(map(nearest, outputs)))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
