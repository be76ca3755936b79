"""Reference tasks: finding them, running them, choosing their sizes and making new ones."""
