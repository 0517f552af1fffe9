import gzip

import numpy as np
import pytest

from finecal import InputError
from finecal.errors import Notes
from finecal.options.panel import PanelOptions
from finecal.reference.panel import Panel
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.opening import open_reference
from finecal.regions import Region, RegionSet
from tests.builders import vcf_text

CTLA4 = Region("2", 204_700_000, 204_760_000)


def read(region, **options):
    source = open_reference(PanelOptions(**options), None, Notes(), 1, Downloads())
    return Panel(source.prepared(RegionSet([region]))).read(region)


def assert_same(one, other):
    assert len(one[0])
    assert one[0].equals(other[0])
    assert np.array_equal(one[1].factor, other[1].factor)
    assert one[1].samples == other[1].samples


def test_one_download_serves_every_population_and_mix(mirror, data, unplug):
    local = {
        "ld": str(data / "haplotypes/CTLA4.vcf.gz"),
        "panel": str(data / "haplotypes/samples.panel"),
    }
    for population in ("EUR", "yri", "EUR:0.7,EAS:0.3", "GBR,FIN"):
        assert_same(
            read(CTLA4, ld=f"1kg:{population}"), read(CTLA4, population=population, **local)
        )
        unplug()
    assert_same(read(CTLA4, ld="1KG", population="SAS"), read(CTLA4, ld="1kg:SAS"))


def test_overlapping_regions_download_only_what_is_new(mirror, data):
    path = data / "haplotypes/chr20_eur.vcf.gz"
    for start, end in ((2_000_000, 2_200_000), (1_500_000, 3_300_000), (1, 10**10)):
        region = Region("20", start, end)
        assert_same(
            read(region, ld="1kg:EUR"), read(Region("20", start, min(end, 10**8)), ld=str(path))
        )
    assert mirror.bytes_sent("vcf.gz") < 1.1 * path.stat().st_size


def test_haploid_men_and_odd_records_read_as_in_a_local_file(mirror, data, indexed, tmp_path):
    people = [
        line.split() for line in (data / "haplotypes/samples.panel").read_text().splitlines()[1:]
    ]
    people = people[::-1]
    rng, records = np.random.default_rng(1), []
    for pos in range(2_600_000, 2_800_000, 2_000):
        alts = ["T", "CAA,C", "<CN0>", ",".join("CA" + "G" * n for n in range(1, 12))][
            pos // 2000 % 4
        ]
        calls = rng.choice([*map(str, range(alts.count(",") + 2)), *"0001."], (len(people), 2))
        haploid = pos > 2_699_520  # where the first pseudo-autosomal region ends
        cells = [
            a if haploid and person[3] == "male" else f"{a}|{b}"
            for (a, b), person in zip(calls, people, strict=True)
        ]
        records.append(("X", pos, "." if pos % 3 else f"rs{pos}", "CA", alts, cells))
    path = indexed(tmp_path / "x.vcf.gz", vcf_text(records, [person[0] for person in people]))
    mirror.add_chromosome("X", path)
    region = Region("X", 2_650_000, 2_750_000)
    variants, ld = read(region, ld="1kg:EUR")
    local, expected = read(
        region, ld=str(path), panel=str(data / "haplotypes/samples.panel"), population="EUR"
    )
    assert_same((variants, ld), (local, expected))


def test_a_long_deletion_neither_hides_variants_nor_widens_the_download(
    mirror, data, indexed, tmp_path
):
    text = gzip.decompress((data / "haplotypes/CTLA4.vcf.gz").read_bytes()).decode()
    head, _, body = text.partition("\n2\t")
    records = [line.split("\t", 8) for line in f"2\t{body}".splitlines()]
    for number, record in enumerate(records):  # As many bytes to a step as the real files have.
        record[1] = str(1 + 80 * number)
    records[0][4], records[0][7] = "<CN0>", "END=150000"
    path = indexed(tmp_path / "a.vcf.gz", "\n".join([head, *map("\t".join, records), ""]))
    mirror.add_chromosome("2", path)
    region, people = Region("2", 100_000, 110_000), str(data / "haplotypes/samples.panel")
    assert_same(
        read(region, ld="1kg:AFR"), read(region, ld=str(path), panel=people, population="AFR")
    )
    assert mirror.bytes_sent("vcf.gz") < 0.2 * path.stat().st_size


def test_chromosomes_that_it_lacks_need_no_download(mirror):
    assert [len(read(Region(chrom, 1, 9999), ld="1kg:EUR")[0]) for chrom in ("MT", "../x")] == [
        0,
        0,
    ]
    assert {path.rpartition(".")[2] for path, _ in mirror.sent} == {"panel"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ld": "1kg"}, "name one population"),
        ({"ld": "1kg:EUR", "population": "EAS"}, "name one population"),
        ({"ld": "1kg:EURO"}, "no population EURO.*EUR"),
        ({"ld": "1kg:EUR:x"}, "not a mix"),
        ({"ld": "1kg:EUR", "ld_samples": 5}, "needs no `ld_samples`"),
    ],
)
def test_a_wrong_population_is_refused_before_any_genotypes(mirror, options, message):
    with pytest.raises(InputError, match=message):
        read(CTLA4, **options)
    assert not mirror.bytes_sent("vcf.gz")
