"""The process that runs a plan at real size, by samples."""
