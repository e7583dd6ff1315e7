"""A side-scrolling game whose whole state fits in 64 bits, so that it can be solved."""
