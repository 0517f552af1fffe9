import pytest

from validation.worlds.genotypes import Split


@pytest.fixture(scope="package")
def split(data, tmp_path_factory):
    """One region, in a cache of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FINECAL_WORLDS", str(tmp_path_factory.mktemp("worlds")))
        yield Split("test", 4000, (0,), regions=1, genome=12, scale=1)


@pytest.fixture(scope="package")
def region(split):
    return split.region(0)
