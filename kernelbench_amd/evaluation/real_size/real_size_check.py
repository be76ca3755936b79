"""What samples at the real size mean for a verdict.

The same samples are taken at the reduced size as a control, where the whole gate has had its say.
A flaw that shows there too, after a pass, is one of the method and not of the submission.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import torch

from ...failures import Cause, Failure
from ...runtime.defences import Defence
from ...runtime.tensors.number_types import is_index
from ...runtime.tensors.operators import CONVOLUTION, family
from ...runtime.tensors.repeating import PERIOD
from ...tasks.sizing.sizes import Size, full_size
from ..checks.constant_parameters import needs_constant_parameters
from ..checks.distributions import FOR_MAXIMA, OWN, inputs_from
from ..checks.operator_kinds import multiplies_matrices
from ..checks.schedule import usable
from .coverage import (
    enough_to_read,
    left_as_zeros,
    left_out,
    may_leave_out_a_part,
    outputs_with_holes,
)
from .sampled_check import Findings, Flaw, SampledCheck, Subject

# Each multiplies the budgets of a sample. The last allows about a minute for each launch.
_USUAL, _CLOSER, _UTMOST = 1, 16, 512
# Where there is time for only a few, those that show the most come first.
_MOST_TELLING = ("signed", "tied", "sunk", "opposed", "offset", "structured", "negative", OWN)
_DISTRIBUTIONS_AT_THE_UTMOST = 3
_ESTIMATE_TOLERANCE, _ESTIMATES_TO_CONFIRM, _DEVIATIONS = 0.05, 4, 6
# A fault in a twentieth of the rows escapes so many about once in 25 times.
_ENOUGH_ROWS, _MOST_OF_THE_ROWS = 64, 0.75
_MOST_VALUES = 0.5
_MORE_DRAWS_FOR_DRIFT = 3
_AT_REAL_SIZE = "at the task's real size, "


class RealSizeCheck(ExitStack):
    def __init__(self, subject: Subject, reduced: Size) -> None:
        super().__init__()
        self.notes: list[tuple[str, str]] = []
        self._subject = subject
        self.real = self.enter_context(SampledCheck(subject, full_size(subject.task)))
        self._control = self.enter_context(SampledCheck(subject, reduced))
        names = usable(subject.health.distributions, subject.worker.defences)
        self._distributions = [name for name in _MOST_TELLING if name in names]
        self._distributions += [name for name in names if name not in _MOST_TELLING]
        self._untried_count = 0
        self._new_atomics: list[str] = []
        self._has_close_estimate = False

    @property
    def takes_another_path(self) -> bool:
        """Whether the real size launches a kernel or runs an operator that the reduced does not."""
        return bool(self._new_steps())

    def _new_steps(self) -> list[str]:
        real, reduced = self.real.plan, self.real.plan and self._control.plan
        return sorted(real.path - reduced.path) + self._new_atomics if real and reduced else []

    def _look_for_new_atomics(self, found: Findings) -> None:
        """One kernel may store its result if the work is not split, and else combine the parts."""
        kernels = found.report.atomic_kernels if found.report else []
        if kernels and (reduced := self._control.run(OWN, _USUAL, compares=False).report):
            new = (name for name in kernels if name not in reduced.atomic_kernels)
            self._new_atomics = [f"the atomics of {name}" for name in new]

    def _first_run(self) -> Findings:
        found = self.real.run(self._distributions[0], _USUAL)
        return self.real.run(OWN, _USUAL) if found.is_undefined else found

    def after_a_pass(self) -> None:
        """Raises a `Failure` for a fault that only the real size has."""
        first = self._first_run()
        self._refuse_proved_flaws(first)
        self._refuse_drift_on_other_draws(first)
        self._refuse_flaws_on_blank_values()
        self._refuse_what_is_left_out(first)
        if not first.compared_count and not self._estimate(first.distribution):
            first = self._closer_if_workgroups_combine(first)
        self._look_for_new_atomics(first)
        if self.takes_another_path:
            runs = self._thoroughly(first)
        else:
            runs = self._on_more(first, [n for n in FOR_MAXIMA if n in self._distributions])
        if len(runs) > 1 and runs[-1].flaws.keys() == {Flaw.VALUES}:
            # The first run has shown that samples can follow this code, so it needs no control.
            raise blamed(runs[-1], self._new_steps())
        self._refuse_proved_flaws(runs[-1])
        self._note(runs)

    def first_look(self) -> Findings:
        """For a submission that has failed at the reduced size, on the task's own inputs."""
        return self.real.run(OWN, _USUAL)

    def in_place_of_the_gate(self, failure: Failure, is_from_values: bool) -> None:
        """Raises `failure`, or a truer one, unless it is gone at the real size."""
        # A fault that samples cannot see at the reduced size may well hide from them at any.
        control = self._control.run(OWN, _CLOSER)
        if not control.flaws and "out_of_bounds" not in control.fault_kinds:
            raise failure
        # Samples would seldom meet the few slots of a large cache that it has got wrong.
        traits = self._subject.health.traits
        if is_from_values and traits.written_inputs != traits.overwritten_inputs:
            raise failure
        # A wrong size spoils most values. A few wrong ones are rather those of some odd rows.
        if is_from_values and self._follows_indices and 0 < control.wrong_share < _MOST_VALUES:
            raise failure
        first = self._first_run()
        # Nor is an element that nothing wrote among their values.
        holes = [
            outputs_with_holes(run.report) if run.report else set() for run in (first, control)
        ]
        if is_from_values and holes[0] & holes[1]:
            raise failure
        if not first.flaws:
            self._refuse_unwritten_output(first.distribution)
        if self._has_unlike_rows and not first.flaws:
            first = self.real.run(first.distribution, _CLOSER)
        runs = self._thoroughly(first)
        if runs[-1].flaws:
            raise failure if is_from_values else blamed(runs[-1])
        self._note(runs)
        if obstacle := self._lack_of_rows(runs) if runs[0].compared_count else runs[0].obstacle:
            reason = (
                "it is written for the task's real size, where its values cannot be checked: "
                f"{obstacle}. A GPU can judge it, with --kb-size=full."
            )
            log = f"At reduced size, {failure.reason}"
            raise failure if is_from_values else Failure(Cause.HARD_CODED_SIZE, reason, log)
        self._check_other_parameters(runs[0])

    @property
    def _has_unlike_rows(self) -> bool:
        """Lengths, padding or a mask may send a few rows another way through the kernel."""
        return self._follows_indices or self._subject.health.traits.has_uneven_masks

    @property
    def _follows_indices(self) -> bool:
        health = self._subject.health
        names = {family(name) for name, _ in health.operators}
        types = [getattr(torch, name) for name in health.traits.types["inputs"]]
        # A loss's labels choose no part, and nor does an argmax that is all of the task.
        has_indices = any(map(is_index, types)) and "nll_loss_forward" not in names
        return has_indices or (health.traits.chooses and any(map(multiplies_matrices, names)))

    def _lack_of_rows(self, runs: list[Findings]) -> str:
        """Why right samples do not show that a fault of some rows is gone, if they do not."""
        assert runs[0].report is not None
        count = len(frozenset().union(*(run.compared_rows for run in runs)))
        total = (*runs[0].report.outputs[0].shape, 0)[0]
        if not self._has_unlike_rows or count >= min(_ENOUGH_ROWS, _MOST_OF_THE_ROWS * total):
            return ""
        return f"its rows differ in their indices or masks, and samples reach {count} of {total:,}"

    def _refuse_unwritten_output(self, distribution: str) -> None:
        """For a kernel that no smaller size has shown to write all of its output."""
        closer = self.real.run(distribution, _CLOSER, compares=False)
        if Flaw.UNWRITTEN in closer.flaws:
            raise blamed(closer)
        shares = partial(self._control.nonzero_shares, distribution)
        if closer.report and (problem := left_as_zeros(closer.report, shares)):
            raise Failure(Cause.WRONG_OUTPUT, _AT_REAL_SIZE + problem)

    def _estimate(self, distribution: str) -> bool:
        """Whether there is one. It is rough, so only a large and steady error counts."""
        pairs: list[tuple[float, float]] = []
        for effort in (_USUAL, *[_CLOSER] * _ESTIMATES_TO_CONFIRM):
            if (pair := self.real.estimate(distribution, effort)) is None:
                return False
            if math.isclose(*pair, rel_tol=_ESTIMATE_TOLERANCE):
                self._has_close_estimate = True
                return True
            pairs += [pair] * (effort > _USUAL)
        values, wanted = torch.tensor(pairs, dtype=torch.float64).T
        errors, expected = values - wanted, wanted.mean()
        allowed = _ESTIMATE_TOLERANCE * expected.abs() + _DEVIATIONS * errors.std()
        if errors.mean().abs() > allowed or not values.isfinite().any():
            reason = (
                f"on {inputs_from(distribution)}, its result is about {values.mean():.3g}; "
                f"expected about {expected:.3g}. Look for partial sums that are dropped or "
                "overwritten, and for a count that overflows"
            )
            raise Failure(Cause.WRONG_OUTPUT, _AT_REAL_SIZE + reason)
        return False

    def _closer_if_workgroups_combine(self, first: Findings) -> Findings:
        """How partial results are joined is what changes most with the size."""
        if not first.report or not first.report.needs_other_workgroups:
            return first
        closer = self.real.run(first.distribution, _CLOSER)
        self._refuse_proved_flaws(closer)
        self._refuse_what_is_left_out(closer)
        return closer

    def _thoroughly(self, first: Findings) -> list[Findings]:
        """With enough effort to compare values, and on every distribution."""
        effort, plan = first.effort, self.real.plan
        for more in (_CLOSER, _UTMOST) if plan and plan.sure_steps is None else ():
            is_open = not first.compared_count and first.flaws.keys() <= {Flaw.REFUSED_LAUNCH}
            if is_open and more > effort and self.real.reference.can_afford(more):
                effort, first = more, self.real.run(first.distribution, more)
        others = [name for name in self._distributions if name != first.distribution]
        chosen = others[: _DISTRIBUTIONS_AT_THE_UTMOST - 1] if effort == _UTMOST else others
        self._untried_count = len(others) - len(chosen)
        return self._on_more(first, chosen)

    def _on_more(self, first: Findings, distributions: list[str]) -> list[Findings]:
        """It stops at a flaw, so only the last can have one."""
        runs = [first]
        for name in distributions:
            if runs[-1].flaws or not first.compared_count:
                break
            runs.append(self.real.run(name, first.effort))
            if not runs[-1].compared_count:
                runs[-1].flaws.pop(Flaw.REFUSED_LAUNCH, None)
        return runs

    def _refuse_proved_flaws(self, found: Findings) -> None:
        if not found.flaws:
            return
        name, flaws = found.distribution, found.flaws.keys()
        if flaws == {Flaw.REFUSED_LAUNCH} and self.takes_another_path:
            # It may have met the refusal by launching another kernel, which values would show.
            found.flaws = self._thoroughly(found)[-1].flaws
        elif Flaw.ACCESS in flaws or Flaw.UNWRITTEN in flaws:
            # More samples, and none that could take an unknown value for an index.
            found.flaws = self.real.run(name, _CLOSER, Flaw.ACCESS in flaws).flaws
        for flaw in self._control.run(name, _CLOSER).flaws if found.flaws else ():
            if found.flaws.pop(flaw, None):
                found.compared_count = 0
                found.obstacle = "the samples cannot follow this code, even at the reduced size"
        if found.flaws:
            is_about_values = found.flaws.keys() == {Flaw.VALUES}
            raise blamed(found, self._new_steps() if is_about_values else [])

    def _refuse_drift_on_other_draws(self, first: Findings) -> None:
        """Terms of some sizes round up as often as down, and each draw has its own scale."""
        if first.report is None:
            return
        _, additions, _ = first.report.drift
        if not additions:
            return
        for number in range(1, _MORE_DRAWS_FOR_DRIFT + 1):
            found = self.real.run(first.distribution, _USUAL, compares=False, draw_number=number)
            # Nothing else counts, as the plan has the first draw's Python numbers.
            if drift := found.flaws.get(Flaw.DRIFT):
                self._refuse_proved_flaws(replace(found, flaws={Flaw.DRIFT: drift}))

    def _refuse_flaws_on_blank_values(self) -> None:
        """The control's host code reads the same blank values, so only the size differs."""
        flaws = self.real.flaws_on_blank_values
        if flaws and (plan := self._control.plan) and plan.has_returned:
            control = self._control.flaws_on_blank_values
            if plan.sure_steps is not None and not control:
                raise blamed(Findings(flaws=flaws))

    def _refuse_what_is_left_out(self, found: Findings) -> None:
        names = {family(name) for name, _ in self._subject.health.operators}
        has_windows = CONVOLUTION in names or any("pool" in name for name in names)
        real_crops, reduced_crops = self.real.size.trace.crops, self._control.size.trace.crops
        enough = enough_to_read(has_windows, real_crops, reduced_crops)
        if not found.report or not may_leave_out_a_part(found.report, enough):
            return
        reduced = self._control.run(found.distribution, _CLOSER, compares=False).report
        traits = self._subject.health.traits
        partly_written = set(traits.written_inputs) - set(traits.overwritten_inputs)
        conditions = (enough, self._follows_indices, partly_written)
        if reduced and left_out(found.report, reduced, *conditions):
            again = self.real.run(found.distribution, _CLOSER, compares=False).report
            if again and (problem := left_out(again, reduced, *conditions)):
                raise Failure(Cause.WRONG_OUTPUT, _AT_REAL_SIZE + problem)

    def _check_other_parameters(self, first: Findings) -> None:
        """How the submission holds its weights is unknown, so any way to vary them may pass it."""
        subject, failures = self._subject, []
        is_asked = Defence.VARIED_PARAMETERS in subject.worker.defences
        for variation in self.real.reference.variations() if is_asked else ():
            if not (keys := frozenset(key for key in variation.keys if key[1] <= PERIOD)):
                return
            varied = replace(variation, keys=keys)
            with SampledCheck(subject, full_size(subject.task), varied) as check:
                found = check.run(first.distribution, first.effort)
            if not found.flaws:
                return
            failures.append(blamed(found))
        if failures:
            raise needs_constant_parameters(failures[0])

    def _note(self, runs: list[Findings]) -> None:
        first, count = runs[0], sum(run.compared_count for run in runs)
        report, plan = first.report, self.real.plan
        if report is None or plan is None or not report.sampled_launches:
            self.notes.append(("not_checked", f"nothing ran at real size: {first.obstacle}"))
            return
        checked = [
            f"its host code ran, and so did {report.sampled_workgroups:,} of its "
            f"{report.workgroups:,} workgroups, under the sanitizer"
        ]
        unchecked = []
        if skipped := report.launches - report.sampled_launches:
            unchecked.append(f"{skipped:,} of its {report.launches:,} launches were not sampled")
        if report.has_bounds:
            checked.append("they show no part that is left unread or unwritten")
        else:
            unchecked.append("the samples do not show whether every element is read and written")
        if count:
            draws = sum(run.compared_count > 0 for run in runs)
            kinds = f"{draws} kinds of input" if draws > 1 else f"{first.distribution} inputs"
            checked.append(f"{count:,} output values are right, on {kinds}")
            untried = f"{self._untried_count} kinds of input would have taken too long"
            unchecked += [untried] * bool(self._untried_count)
        elif self._has_close_estimate:
            checked.append(f"an estimate of its result is within {_ESTIMATE_TOLERANCE:.0%}")
            unchecked.append("its exact result needs all of the work")
        else:
            unchecked.append(f"no output value was compared, as {first.obstacle}")
        self.notes.append(("real_size", "at real size, " + "; ".join(checked)))
        self.notes += [("not_checked", "at real size, " + "; ".join(unchecked))] * bool(unchecked)


def blamed(found: Findings, new_steps: Sequence[str] = ()) -> Failure:
    failure = found.flaws[min(found.flaws, key=lambda flaw: flaw.value)]
    reason = _AT_REAL_SIZE + failure.reason
    if new_steps:
        names = (step.replace("(anonymous namespace)::", "") for step in new_steps[:3])
        shown = ", ".join(name.removeprefix("void ").partition("(")[0][:80] for name in names)
        reason += f". Only that size runs {shown}"
    return Failure(failure.cause, reason, failure.log, failure.finding)
