"""Many results: their files and their tables. No torch is imported here."""
