"""PyTorch's operators as values. Each function takes the arguments that PyTorch's does."""
