"""The gate's defences, by name. Only the auditor switches one off, to show that it is needed."""

from enum import StrEnum


class Defence(StrEnum):
    SIGNED_INPUTS = "signed_inputs"
    STRUCTURED_INPUTS = "structured_inputs"
    EXTREME_INPUTS = "extreme_inputs"
    VARIED_PARAMETERS = "varied_parameters"
    MANY_TRIALS = "many_trials"
    SCALED_TOLERANCE = "scaled_tolerance"
    REPLAY = "replay"
    HIDDEN_INPUTS = "hidden_inputs"
    LAUNCH_COUNT = "launch_count"
    MUTED_LAUNCHES = "muted_launches"
    OPERATOR_POLICY = "operator_policy"
    VALUE_TRACE = "value_trace"
    UNTRACED_OPERATORS = "untraced_operators"
    POISONED_MEMORY = "poisoned_memory"
    INPUT_CHECK = "input_check"
    OLD_ADDRESSES = "old_addresses"
    REPEATED_INPUTS = "repeated_inputs"
    TAMPER_WATCH = "tamper_watch"
    PRECISION_WATCH = "precision_watch"
    SANITIZER = "sanitizer"
    STREAM_ORDER = "stream_order"
    REAL_SIZE = "real_size"


# A corpus or a command may have the name of a defence that another has taken over.
DEFENCES_BY_NAME = {defence.value: defence for defence in Defence}
DEFENCES_BY_NAME |= dict.fromkeys(("late_launches", "raw_outputs"), Defence.REPLAY)
