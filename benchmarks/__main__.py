from benchmarks import (
    coloc,
    coverage,
    effects,
    everything,
    formats,
    panels,
    qtl,
    signals,
    simulation,
    whole_run,
)
from validation.pages import main

PARTS = (coverage, signals, effects, simulation, formats, panels, whole_run, qtl, coloc, everything)
main("benchmarks", {part.__name__.split(".")[1]: part.run for part in PARTS})
