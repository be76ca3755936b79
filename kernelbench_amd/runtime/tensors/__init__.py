"""What the judge and the candidate both need to know about tensors and operators."""
