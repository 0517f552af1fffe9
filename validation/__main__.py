from validation import (
    ablation,
    calibration,
    coloc,
    diabetes,
    few_hits,
    founders,
    hutchinson,
    meta,
    options,
    qtl,
    van_de_bunt,
    winners_curse,
    worked_signal,
)
from validation.pages import main

PARTS = {
    "worked_signal": worked_signal.run,
    "calibration": calibration.run,
    "ablation": ablation.run,
    "uneven": options.uneven,
    "enrichment": options.enrichment,
    "coloc": coloc.run,
    "overlap": meta.overlap,
    "sound_pairs": meta.sound,
    "effects": winners_curse.simulated,
    "few_hits": few_hits.run,
    "real_effects": winners_curse.real,
    "qtl": qtl.simulated,
    "real_qtl": qtl.real,
    "van_de_bunt": van_de_bunt.run,
    "founders": founders.run,
    "hutchinson": hutchinson.run,
    "diabetes": diabetes.run,
    "vignette": winners_curse.vignette,
}
main("validation", PARTS)
