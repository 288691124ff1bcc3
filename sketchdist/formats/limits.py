"""The most that a reader accepts. A file past a limit is an error; a sketch past one is skipped and counted."""

from sketchdist.sketch.types import LARGEST_COORDINATE

MIB = 1 << 20

SKETCH_FILE_BYTES = 16 * MIB  # one sketch as SVG, text, .npy or a tar member, after decompression
COLLECTION_BYTES = 1024 * MIB  # a pickle or one array of a .npz, after decompression
JSON_BYTES = 128 * MIB  # a JSON document or a list of names; ndjson is streamed and may have any size
LINE_CHARACTERS = 8 * MIB
EXPANSION = 200  # of a gzipped stream, once it has given more than SKETCH_FILE_BYTES

POINTS = 200_000  # in a sketch
STROKES = 10_000  # in a sketch
COORDINATE = LARGEST_COORDINATE  # in magnitude
NAME_BYTES = 255  # of a class name; longer ids are shortened

SVG_DEPTH = 100  # of nested elements, counted through <use>
SVG_ELEMENTS = 50_000  # with every <use> expanded
SVG_STYLE_RULES = 2_000
SVG_ERASERS = 1_000
SVG_INK_UNDER_ERASERS = 5_000  # the length of the strokes drawn before an eraser, in diagonals of the sketch

PHOTO_BYTES = 256 * MIB
PHOTO_PIXELS = 120_000_000
