"""The candidate's process (`child`), and the judge's handle on it (`candidate`)."""
