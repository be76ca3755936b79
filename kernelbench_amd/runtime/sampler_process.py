"""The judge's handle on the process that runs a plan at real size, by samples."""

from dataclasses import fields

from ..failures import Cause, Failure
from ..files.schema import record_of
from .cost_protocol import CountPlan, PlanCounts
from .replay_process import ReplayProcess
from .sampling_protocol import SampledOutput, SamplePlan, SampleReport, Use

# Its budgets bound its work. This is for a fault of its own.
_TIMEOUT_S = 600


class SamplerProcess(ReplayProcess):
    def count(self, request: CountPlan) -> PlanCounts:
        """Raises a `Failure` if the process fails."""
        reply = self._ask(request, "while its cost was counted")
        try:
            return record_of(PlanCounts, reply)
        except ValueError as error:
            raise Failure(Cause.CRASH, f"its counts are damaged: {error}") from None

    def sample(self, request: SamplePlan) -> SampleReport:
        """Raises a `Failure` if the process fails. What the sanitizer saw is in `faults`."""
        self._allowance_s, self.faults = _TIMEOUT_S, []
        process = self.start()
        try:
            reply = self._ask(request, "in a sampled workgroup")
        except Failure as failure:
            if process.end().broken_limit:
                raise Failure(Cause.OUT_OF_MEMORY, failure.reason) from None
            raise Failure(failure.cause, self._child.located(failure.reason)) from None
        reply["uses"] = [Use(**use) for use in reply["uses"]]
        reply["outputs"] = [SampledOutput(**output) for output in reply["outputs"]]
        return SampleReport(*(reply[field.name] for field in fields(SampleReport)))
