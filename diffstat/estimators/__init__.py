"""The sparse estimators, on arrays: preprocessing, a solver by name, a classifier."""
