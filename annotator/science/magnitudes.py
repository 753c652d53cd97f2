"""Constants of the magnitude scale."""

import math

POGSON = 2.5 / math.log(10)
#: A magnitude from here on is a catalogue's way of saying "undetected".
FAINTEST = 35.0
#: What this package itself writes for a non-detection.
UNDETECTED = 99.0
