import pytest

from validation.data import HAPLOTYPES
from validation.worlds.genotypes import Split


@pytest.fixture(scope="package")
def split(tmp_path_factory):
    """One region, in a cache of its own."""
    if not HAPLOTYPES.exists():
        pytest.skip("needs the genetic map")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FINECAL_WORLDS", str(tmp_path_factory.mktemp("worlds")))
        yield Split("test", 4000, (0,), regions=1, genome=12, scale=1)


@pytest.fixture(scope="package")
def region(split):
    return split.region(0)
