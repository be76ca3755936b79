"""Each check takes a `Testbed` and gives a `CheckOutcome`. These modules import torch."""
