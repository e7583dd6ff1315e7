"""The scrolling games' sprites, all facing right. `sprites` has the palette."""

_ROBOT_TOP = """
.....yy.........
......k.........
...kkkkkkkkk....
..kwwwwwwwwwk...
..kwwkkkkkkkk...
..krwkcckkcck...
..krwkcckkcck...
..kwwkkkkkkkk...
..keeeeeeeeek...
...kkkkkkkkk....
"""
STANDING = (
    _ROBOT_TOP
    + """
....kbbbbyBk....
....kbwwbbBk....
....kbwwbbBk....
....kBBBBBBk....
.....kSkkSk.....
.....kkkkkkk....
"""
)
STRIDING = (
    _ROBOT_TOP
    + """
....kbbbbyBkk...
..kkwwbbbbBwwk..
..kwwbbbbbBkk...
...kkBBBBBBkk...
..kSSkkkkkkSSk..
..kkk......kkkk.
"""
)
JUMPING = (
    _ROBOT_TOP
    + """
.kkkkbbbbyBkwwk.
.kwwwbbbbbBwwk..
..kkkbbbbbBkk...
...kSBBBBBBSSk..
...kSkkkkkkkkk..
...kk...........
"""
)
BROKEN = STANDING.replace("cckkcc", "rkkkrk", 1).replace("cckkcc", "krkkkr")

_SLUG_TOP = """
................
................
................
................
........kk.kk...
.......kwwkwwk..
....kkkkwkkwkk..
...kpppkwwkwwk..
..kppwppkkpkkk..
..kpwppppppppk..
.kpppppppkkkpk..
.kppppppppppPk..
.kPppppppppPPk..
..kPPPPPPPPPk...
"""
WALKER = (
    _SLUG_TOP + "..kyykkkkkyyk...\n..kkkk....kkkk..",
    _SLUG_TOP + "...kkyykyykk....\n....kkkkkkk.....",
)
_WINGS = (
    ".kk.............\nkcck............\nkcwck...........\n.kcwck..........\n",
    "................\n................\n.kkkkk..........\nkcwwcck.........\n",
)
HOPPER = tuple(
    wing + "\n".join(walker.split()[4:]) for wing, walker in zip(_WINGS, WALKER, strict=True)
)
SQUASHED = (
    "................\n" * 12
    + "...kkkkkkkkkk...\n.kkppwkppkwppkk.\nkPPPPPPPPPPPPPPk\n.kkkkkkkkkkkkkk."
)

_URCHIN_TOP = """
................
.......ww.......
...w...tt...w...
...tt.kttk.tt...
....tkkkkkkt....
....kkSSSSkk....
.wttkSSSSSSkttw.
...kSSSSSSSSk...
...kSkkSSkkSk...
...kSrykkyrSk...
wttkSSSSSSSSkttw
...kSSkwwkSSk...
...kkSSSSSSkk...
..tt.kkkkkk.tt..
"""
URCHIN = (
    _URCHIN_TOP + "..w.krk..krk.w..\n....kkk..kkk....",
    _URCHIN_TOP + "..w..krkkrk..w..\n.....kkkkkk.....",
)

_WASP_BODY = """
.....kkkkkk.....
....koyyyyok....
...kokkyykkok...
...kowrkkrwok...
...koyyyyyyok...
...kkkkkkkkkk...
....koyyyyok....
.....kkkkkk.....
......kttk......
.......kk.......
................
"""
FLYER = (
    ".kk..........kk.\nkcck........kcck\nkcwck..ww..kcwck\n.kcwck.tt.kcwck.\n..kkcckttkcckk.."
    + _WASP_BODY,
    "................\n................\n.......ww.......\n.kkkkk.tt.kkkkk.\nkcwwcckttkccwwck"
    + _WASP_BODY,
)

_PLANT_BASE = """
..krrrrkkrrrrk..
..kRrwrrrrwrRk..
...kRrrrrrrRk...
....kkRRRRkk....
......kgGk......
..kk..kgGk..kk..
..klgkkgGkkglk..
...kgggggGggk...
....kkkgGkkk....
......kgGk......
"""
PLANT = (
    """
..kk........kk..
.krwk......kwrk.
.krrkw....wkrrk.
.kwrrk....krrwk.
.krrrkw..wkrrrk.
.krwrrk..krrwrk.
"""
    + _PLANT_BASE,
    """
.....kkkkkk.....
....krrwkrrk....
...krwrkwrwrk...
..krrrrwkrrrrk..
..krrwrkwrwrrk..
..kwrrrwkrrrwk..
"""
    + _PLANT_BASE,
)
STEM = "......kgGk......\n" * 16

# Pipes are glass, so that a plant can be seen before it comes out.
PIPE = ".kcwc......ccBk.\n" * 16
PIPE_MOUTH = (
    "kkkkkkkkkkkkkkkk\nkccwwccccccccbBk\nkcwwccccccccbbBk\nkbbbbbbbbbbbBBBk\nkkkkkkkkkkkkkkkk\n"
    + ".kcwc......ccBk.\n" * 11
)
EARTH = """
nnnnnnnnnnnnnnnn
nnmmnnnnnnnnnnnn
nnmNnnnnnnnNnnnn
nnnnnnnnnnnnnnnn
nnnnnnnmnnnnnnnn
nnnnnnnnnnnnnmmn
nNnnnnnnnnnnnmNn
nnnnnnnnnnnnnnnn
nnnnnmmmnnnnnnnn
nnnnnmmNnnnNnnnn
nnnnnNNNnnnnnnnn
nnnnnnnnnnnnnnnn
nmnnnnnnnnnnnnNn
nnnnnnnnnmmnnnnn
nnnNnnnnnmNnnnnn
nnnnnnnnnnnnnnnn
"""
TURF = """
kkkkkkkkkkkkkkkk
llllllllllllllll
glgggglggglggggl
gggggggggggggggg
GggGGggGGGggGggG
NGGNNGGNNNGGNGGN
.NN..NN...NN.NN.
"""
BRICK = """
kkkkkkkkkkkkkkkk
ktttttttttttttSk
ktsssssssssssSSk
ktswssssssswsSSk
ktsSsssssssSsSSk
ktsssssssssssSSk
ktsssssssssssSSk
ktssssSSSssssSSk
ktssssStsssssSSk
ktsssssssssssSSk
ktsssssssssssSSk
ktswssssssswsSSk
ktsSsssssssSsSSk
ktSSSSSSSSSSSSSk
kSSSSSSSSSSSSSSk
kkkkkkkkkkkkkkkk
"""
POLE = ".kwek...........\n" * 16
BANNER = """
..kk............
.kyyk...........
.kyok...........
.kkkkkkkkkkkkkk.
.kwekrrrwwwrrrk.
.kwekrrrwwwrrrk.
.kwekrrrwwwrrrk.
.kwekwwwrrrwwwk.
.kwekwwwrrrwwwk.
.kwekwwwrrrwwwk.
.kwekrrrwwwrrrk.
.kwekrrrwwwrrrk.
.kwekrrrwwwrrrk.
.kwekkkkkkkkkkk.
.kwek...........
.kwek...........
"""
