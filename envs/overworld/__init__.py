"""The Overworld: long levels, generated or designed by people, on the scrolling engine."""
