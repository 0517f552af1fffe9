from validation import (
    calibration,
    diabetes,
    faults,
    few_hits,
    hutchinson,
    van_de_bunt,
    winners_curse,
)
from validation.pages import main

PARTS = {
    "calibration": calibration.run,
    "wrong_ld": faults.wrong_ld,
    "uneven": faults.uneven,
    "enrichment": faults.enrichment,
    "effects": winners_curse.simulated,
    "few_hits": few_hits.run,
    "real_effects": winners_curse.real,
    "van_de_bunt": van_de_bunt.run,
    "hutchinson": hutchinson.run,
    "diabetes": diabetes.run,
    "vignette": winners_curse.vignette,
}
main("validation", PARTS)
