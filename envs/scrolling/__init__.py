"""The engine of the side-scrolling games, whose whole state fits in 64 bits and can be solved."""
