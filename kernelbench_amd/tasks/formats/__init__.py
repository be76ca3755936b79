"""Other judges' tasks, each read into the source of an ordinary one. See docs/formats.md."""
