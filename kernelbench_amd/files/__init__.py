"""Reading and writing files: text as users save it, stored formats and the user's cache."""
