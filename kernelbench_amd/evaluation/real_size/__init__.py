"""With no card: what a submission does at the real size of its task, found by samples."""
