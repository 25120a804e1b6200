"""A user's arrays and tables as numbers, for a fit and for new rows."""
