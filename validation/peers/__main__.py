"""Fill the cache with the peers' results, ahead of `python -m validation calibration`."""

import argparse

from validation.calibration import for_released
from validation.peers import susie
from validation.peers.released import released
from validation.worlds.catalogue import WORLDS
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import instance

parser = argparse.ArgumentParser("python -m validation.peers", description=__doc__)
parser.add_argument("peer", choices=["released", "susie"])
parser.add_argument("worlds", nargs="*", help="by default, all")
parser.add_argument("--split", choices=SPLITS, default="report")
parser.add_argument(
    "--batches", type=int, default=susie.BATCHES, help=f"for susieR, each of {susie.BATCH} loci"
)
arguments = parser.parse_args()
# One batch of every world comes before a second of any, so that a run cut short is still of use.
for batches in range(1, arguments.batches + 1) if arguments.peer == "susie" else [None]:
    for name in arguments.worlds or WORLDS:
        made = instance(WORLDS[name], SPLITS[arguments.split])
        if (susie.susie(made, batches) if batches else released(for_released(made))) is None:
            parser.error(f"{arguments.peer} is not at hand; docs/validation.md says what it needs")
        print(name, f"batch {batches}" if batches else "", flush=True)
print("done")
