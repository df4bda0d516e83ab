"""Lion, which moves every weight by the rate, in the direction of its momentum."""
