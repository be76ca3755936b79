"""Language models behind one method. No provider's package is imported until it is asked for."""
