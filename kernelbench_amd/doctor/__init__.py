"""`doctor --full`: checks of all that the judge needs from a machine, and a report of them."""
