"""The Platformer: short levels of three difficulties, on the scrolling engine."""
