"""The prior on a variant's expected z, for a file with too little to learn one from.

It is a mixture of eight normals about zero. Each is twice as wide as the last, and has 0.4 times
its weight. So the tail falls as a power, as the z-scores of GWAS hits do: a z at the genome-wide
threshold is shrunk by about 0.4, and a large one hardly at all. Nothing in it is fitted.
"""

import numpy as np

from finecal.effects.mixture import Mixture

_STEPS = np.arange(8)
VARIANCES = 1.5 * 4.0**_STEPS
WEIGHTS = 0.4**_STEPS / (0.4**_STEPS).sum()
BUILT_IN = Mixture(WEIGHTS, np.zeros(len(_STEPS)), np.sqrt(VARIANCES), power=1.0, typical_se=1.0)
