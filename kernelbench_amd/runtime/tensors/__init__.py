"""What the judge and the submission both need to know about tensors and operators."""
