"""What the theory says of a fit, and how much data a question needs."""
