"""Formulas: from a string and a data frame to the inputs of a model."""
