"""Where the time of a submission that passed goes, and what to do about it. No verdict is here."""
