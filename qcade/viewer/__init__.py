"""Watching an agent learn or play: in a window, or as a GIF with no display."""
