import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from finecal.regions import Region, RegionSet, rows_by_chromosome

CHROMS, PLACES = st.sampled_from(["1", "2", "X"]), st.integers(1, 30)
REGIONS = st.builds(lambda c, start, n: Region(c, start, start + n // 5), CHROMS, PLACES, PLACES)
SITES = st.lists(st.tuples(CHROMS | st.none(), PLACES | st.none()), max_size=40)


def frame(sites):
    return pl.DataFrame(sites, {"chrom": pl.String, "pos": pl.Int64}, orient="row")


def inside(regions, chrom, pos):
    return any(at.chrom == chrom and pos and at.start <= pos <= at.end for at in regions)


@given(st.lists(REGIONS, max_size=6), SITES, REGIONS)
def test_rows_are_found_in_regions_whatever_their_order(regions, sites, part):
    for own in (sites, sorted(site for site in sites if all(site))):
        expected = [inside(regions, *site) for site in own]
        assert RegionSet(regions).holds(frame(own)).tolist() == expected
        within = np.array([inside([part], *site) for site in own], dtype=bool)
        near = RegionSet(regions).near(part).holds(frame(own))
        assert near[within].tolist() == np.array(expected)[within].tolist()
        rows = {c: rows.tolist() for c, rows in rows_by_chromosome(frame(own)["chrom"]).items()}
        assert rows == {c: [k for k, s in enumerate(own) if s[0] == c] for c, _ in own if c}
