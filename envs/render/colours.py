"""Colours that stay apart for the colour-blind. Whatever they mark also has a shape or a label."""

# Okabe and Ito's, without their yellow, which is lost on white.
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, BLACK = LINES = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#222222",
)  # fmt: skip
