"""The Overworld's things, four pixels square. What can be stomped is light, and the rest dark."""

from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.glyphs import HERO, STEM, Glyphs

GLYPHS = Glyphs(4, {
    tiles.COIN: (".##. #..# #..# .##.", ".oo. o##o o##o .oo.", ".##. #oo# #oo# .##."),
    tiles.WALKER: (
        ".... .##. #### #..#", ".... o##o oooo #..#", ".... #oo# oooo .##.", ".... .oo. o##o #oo#",
    ),
    tiles.HOPPER: (
        "#..# .##. #### #..#", "o..o .##. oooo #..#", "o..o #oo# oooo .##.", "#..# .oo. o##o #oo#",
    ),
    tiles.URCHIN: (
        "#.#. .#.# #### ####", "o.o. .o.o #### ####", "o..o .oo. #### ####", ".oo. #### o##o ####",
    ),
    tiles.FLYER: (
        "#..# #### .##. .##.", "o..o #### .##. .oo.", ".oo. #### o##o .##.", "#..# o##o #### .oo.",
    ),
    tiles.PLANT: (
        "#..# #### #### .##.", "o..o #oo# #### .##.", ".oo. o##o #### .##.", "#..# o##o #oo# .##.",
    ),
    STEM: (".##. .##. .... ....", ".##. .##. .... ...."),
    tiles.FLAG: ("##.. ##.. ##.. ##..", "#o.. #o.. o#.. o#.."),
    HERO: ("###. ###. ###. ###.", "ooo. o##. ooo. #.#."),
})  # fmt: skip
