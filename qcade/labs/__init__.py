"""The checks of the labs in examples/labs. They hold examples and hints, and no solution."""
