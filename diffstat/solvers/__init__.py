"""Solvers on plain arrays, and the registry through which models reach them."""
