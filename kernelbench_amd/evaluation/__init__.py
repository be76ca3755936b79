"""From a task and a submission to a row. Start at `pipeline`."""
