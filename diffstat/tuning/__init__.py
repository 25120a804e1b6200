"""Rules that choose a penalty, written once for every estimator."""
