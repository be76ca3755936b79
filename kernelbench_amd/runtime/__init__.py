"""Running a submission. All here is trusted, except `child/`, which shares its process."""
