"""Watching an agent learn or play: in a window, in a notebook, or as a GIF."""
