"""The independent float64 reference, and the rounding noise that sets the tolerance."""
