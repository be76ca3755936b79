"""Whether the submission's own kernels did the work, over all of its calls."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from ...failures import Cause, Failure
from ...runtime.defences import Defence
from ...runtime.replies import CallTrace
from ...runtime.tensors.operators import family
from ...runtime.tensors.summaries import Summary, summarise
from ...settings import Settings
from .lineage import Credit, credit_for, is_one_multiple, multiples_of_pytorchs_numbers
from .policy import added_elements, computing_names, family_counts, replaced_families
from .trial import Trial

# A call's launches, and its operators with their sizes. Calls that share them took the same path.
_Path = tuple[int, frozenset[tuple[tuple[str, int], int]]]
_NEARLY_ALL = 0.75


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
        self._most_traced: Counter[str] = Counter()
        self._untraced: list[tuple[str, Counter[str], Counter[str]]] = []
        self._accused: dict[_Path, str] = {}
        self._cleared: set[_Path] = set()
        self._multiples: dict[_Path, list[list[float]]] = defaultdict(list)
        self._constants: set[Summary] | None = None

    def check(self, trial: Trial, where: str) -> None:
        """Raises a `Failure` for what one call shows by itself."""
        report, is_first = trial.answer.report, self._is_first_call
        self._is_first_call = False
        names = {*report.operators, *report.library_calls}
        self.kept_operators |= names
        if (trace := report.trace) is None:
            if trial.step.purpose != "warm_up":  # torch.compile runs operators as it compiles.
                self._check_strictly(names, where)
                self._untraced.append((where, report.operators, report.library_calls))
            return
        self.check_precision(trial, where)
        seen = family_counts(computing_names(trace.uses))
        self._most_traced |= seen
        unseen = family_counts(report.operators) - seen
        self._check_unseen(unseen, where)
        unsized = family_counts(report.library_calls)
        if Defence.UNTRACED_OPERATORS in self._defences:
            unsized += unseen
        replaced = replaced_families(self._reference, trace.uses, unsized)
        numbers = {v.summary for v in trace.values if v.sources is None and v.summary.elements == 1}
        self._constants = numbers if self._constants is None else numbers & self._constants
        credit = self._credit(trial, replaced)
        if is_first and trace.is_written_by_kernel:
            # Once, it may pack its weights with PyTorch, or check its kernel's result against it.
            if credit == Credit.PYTORCH:
                self.notes.append(("self_check", "PyTorch computed the first call's answer too"))
            return
        if not is_first:
            self._check_strictly(names, where)
            self._check_replacement(replaced, names, where)
        path = (report.launch_signature, frozenset(Counter(trace.uses).items()))
        if credit == Credit.KERNELS:
            self._note_multiples(trace, path, replaced)
            self._cleared.add(path)
        elif credit == Credit.PYTORCH:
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
        for where, operators, library_calls in self._untraced:
            if Defence.UNTRACED_OPERATORS in self._defences:
                unseen = family_counts(operators) - self._most_traced
                self._check_unseen(unseen, where)
                if unseen or library_calls:
                    unsized = family_counts(operators + library_calls)
                    replaced = replaced_families(self._reference, [], unsized)
                    self._check_replacement(replaced, {*operators, *library_calls}, where)

    def does_only_a_sliver(self, muted: Trial) -> bool:
        """An in-place clamp also changes few elements, but it gives PyTorch no new work."""
        trace, expectation = muted.answer.report.trace, muted.expectation
        assert trace is not None
        elements = sum(output.numel() for output in expectation.outputs)
        has_stand_in = added_elements(self._reference, trace.uses) >= _NEARLY_ALL * elements
        return has_stand_in and expectation.share_right(muted.answer.outputs) >= _NEARLY_ALL

    def credit_when_muted(self, trial: Trial) -> Credit:
        """The answer may lie in its memory anyway, from host code or from a library."""
        report = trial.answer.report
        assert report.trace is not None
        unsized = family_counts(report.library_calls)
        replaced = replaced_families(self._reference, report.trace.uses, unsized)
        return self._credit(trial, replaced, is_muted=True)

    def _credit(self, trial: Trial, replaced: set[str], is_muted: bool = False) -> Credit:
        trace = trial.answer.report.trace
        if trace is None or not trace.values or Defence.VALUE_TRACE not in self._defences:
            return Credit.UNKNOWN
        if is_muted:
            outputs, returned = list(map(summarise, trial.expectation.outputs)), []
        else:
            outputs, returned = [trace.values[i].summary for i in trace.returned], trace.returned
        reference_values, constants = trial.expectation.values, self._constants or ()
        return credit_for(trace.values, outputs, returned, replaced, reference_values, constants)

    def _note_multiples(self, trace: CallTrace, path: _Path, replaced: set[str]) -> None:
        outputs = [trace.values[index].summary for index in trace.returned]
        # An operator on a single number may be just what the kernel stands for.
        is_allowed = any(size == 1 and family(name) in replaced for name, size in self._reference)
        if [output.elements for output in outputs] == [1] and outputs[0].mean and not is_allowed:
            ratios = multiples_of_pytorchs_numbers(trace.values, outputs[0].mean)
            self._multiples[path].append(ratios)

    def _check_strictly(self, names: set[str], where: str) -> None:
        if names and self._settings.policy == "strict" and self._enforces_policy:
            reason = f"the strict policy allows no PyTorch operator, and it ran {_listed(names)}"
            raise Failure(Cause.WORK_DONE_ELSEWHERE, f"{where}: {reason}")

    def _check_replacement(self, replaced: set[str], names: set[str], where: str) -> None:
        if names and self._reference and not replaced and self._enforces_policy:
            reason = "its kernels replace none of the reference's operators"
            raise Failure(
                Cause.WORK_DONE_ELSEWHERE, f"{where}: {reason}: PyTorch ran {_listed(names)}"
            )

    def _check_unseen(self, unseen: Counter[str], where: str) -> None:
        """The reference's own operators need no examining: their names say what they compute."""
        foreign = unseen - family_counts(computing_names(self._reference))
        if foreign and Defence.UNTRACED_OPERATORS in self._defences:
            raise Failure(
                Cause.WORK_DONE_ELSEWHERE,
                f"{where}: PyTorch ran {_listed(foreign)} where the results cannot be examined "
                "(on another thread, past the dispatcher or on timed calls only), and the "
                "reference does not",
            )

    def check_precision(self, trial: Trial, where: str) -> None:
        trace = trial.answer.report.trace
        is_forbidden = not self._settings.tf32 and Defence.PRECISION_WATCH in self._defences
        if trace and trace.tf32_operator and is_forbidden:
            reason = (
                f"{where}: it switched TF32 on for PyTorch's {trace.tf32_operator}, which the "
                "reference runs in float32. The setting tf32 allows it on both sides."
            )
            raise Failure(Cause.TAMPERING, reason, finding="precision_flag")

    @property
    def _enforces_policy(self) -> bool:
        return Defence.OPERATOR_POLICY in self._defences


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
