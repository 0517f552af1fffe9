import os
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from finecal import InputError
from finecal.errors import Notes
from finecal.options.panel import PanelOptions
from finecal.reference.remote import cache as caching
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.ensembl import ensembl_chain, ensembl_genes
from finecal.reference.remote.thousand_genomes import ThousandGenomes
from finecal.regions import Region

REGION = Region("20", 2_000_000, 2_400_000)
VCF, INDEX, GTF = r"chr20\..*vcf.gz", r"chr20\..*tbi", "GRCh37.87.chr.gtf.gz"


def get_all(downloads=None):
    """A region, a file with a checksum, and a file with none."""
    downloads = downloads or Downloads()
    source = ThousandGenomes(PanelOptions(ld="1kg:EUR"), Notes(), downloads)
    source.fetch([], [REGION])
    variants, ld = source.read(REGION)
    return variants.rows(), ld.factor.tobytes(), ensembl_genes("GRCh37", downloads).rows()


@pytest.fixture
def sound(mirror, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FINECAL_CACHE", str(tmp_path / "another"))
        result = get_all()
    mirror.needed = mirror.bytes_sent()
    mirror.sent.clear()
    return result


@pytest.mark.parametrize("ranges_for_whole_files", [True, False])
def test_a_dropped_connection_is_taken_up_where_it_stopped(mirror, sound, ranges_for_whole_files):
    if ranges_for_whole_files:
        mirror.drop = lambda path, size: 9000
        assert get_all() == sound
        assert mirror.bytes_sent() == mirror.needed
    else:
        sizes = [None, 30_000]
        mirror.ranges, mirror.drop = False, lambda path, size: sizes.pop()
        assert ensembl_genes("GRCh37", Downloads()).rows() == sound[2]
        assert not sizes


def test_a_busy_server_is_asked_again(mirror, sound):
    mirror.statuses += [503, 429]
    assert get_all() == sound


def cut(ending, keep):
    def spoil(mirror):
        whole = mirror.files[mirror.path(ending)]
        mirror.files[mirror.path(ending)] = whole[: int(keep * len(whole))]

    return spoil


def change_a_byte(ending, where):
    def spoil(mirror):
        data = bytearray(mirror.files[mirror.path(ending)])
        data[int(where * len(data))] ^= 0x10
        mirror.files[mirror.path(ending)] = bytes(data)

    return spoil


FAULTS = {
    "cut before the region": (cut(VCF, 0.1), "cut short"),
    "cut inside the region": (cut(VCF, 0.4), "cut short"),
    "cut inside the header": (cut(VCF, 0.0005), "cut short"),
    "cut index": (cut(INDEX, 0.5), "cut short"),
    "cut genes": (cut(GTF, 0.5), "cut short"),
    "changed genotypes": (change_a_byte(VCF, 0.4), "damaged"),
    "wrong checksum": (change_a_byte("panel", 0.5), "checksum is wrong"),
    "a login page": (lambda m: m.files.update({m.path(GTF): b"<html>Log in</html>"}), "damaged"),
    "no ranges": (lambda m: setattr(m, "ranges", False), "ignores requests for part"),
    "404": (lambda m: m.files.pop(m.path(VCF)), "no such file (HTTP 404)"),
    "403": (lambda m: m.statuses.append(403), "refused the request (HTTP 403)"),
    "500": (lambda m: m.statuses.extend([500] * 3), "failing (HTTP 500)"),
    "always dropped": (lambda m: setattr(m, "drop", lambda path, size: 0), "keeps breaking off"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_one_message_and_leaves_the_cache_sound(mirror, cache, sound, fault):
    spoil, message = FAULTS[fault]
    before = dict(mirror.files), mirror.ranges, mirror.drop
    spoil(mirror)
    with pytest.raises(InputError) as refusal:
        get_all()
    assert message in str(refusal.value)
    assert str(refusal.value).startswith("http://127.0.0.1")
    assert not [*cache.rglob("*.partial")]
    mirror.files, mirror.ranges, mirror.drop = before
    assert get_all() == sound


def test_with_no_network_the_cache_serves_and_what_it_lacks_is_named(mirror, unplug):
    first = get_all()
    unplug()
    assert get_all() == first
    with pytest.raises(InputError, match=r"chain.gz: it is not in the cache.*`finecal fetch`"):
        ensembl_chain(Downloads())


def test_an_unknown_certificate_is_refused(mirror, program, tmp_path, monkeypatch):
    pem = tmp_path / "own.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", pem, "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with type(mirror)(mirror.files) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FINECAL_MIRROR", f"https://me:secret@127.0.0.1:{server.server_port}")
        with pytest.raises(InputError, match="certificate is not trusted") as refusal:
            ensembl_genes("GRCh37", Downloads())
        assert "secret" not in str(refusal.value)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
        assert len(ensembl_genes("GRCh37", Downloads()))
        server.shutdown()


def test_runs_that_share_a_cache_download_each_thing_once(mirror, sound):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: get_all(), range(3))) == [sound] * 3
    assert mirror.bytes_sent() == mirror.needed


def test_a_download_is_announced_with_its_size_and_shows_progress(mirror, caplog):
    steps = []
    get_all(Downloads(lambda *step: steps.append(step)))
    (line,) = (text for text in caplog.messages if "1 region of 1000 Genomes" in text)
    announced = float(line.split("about ")[1].split(" kB")[0]) * 1000
    assert announced == pytest.approx(mirror.bytes_sent("genotypes.vcf.gz"), rel=0.1)
    assert steps[-1][:2] == ("Downloading", mirror.bytes_sent())


def test_past_the_limit_a_run_stops_before_it_downloads(mirror, monkeypatch):
    monkeypatch.setattr(caching, "MOST_BYTES", 100_000)
    with pytest.raises(InputError, match=r"stops at 100 kB.*finecal fetch"):
        get_all()
    assert not mirror.bytes_sent("vcf.gz")
    assert get_all(Downloads(limited=False))


@pytest.mark.parametrize("pattern", ["*.arrow", "*.parquet"])
def test_a_spoilt_file_of_the_cache_is_named(mirror, cache, pattern):
    first = get_all()
    path = next(cache.rglob(pattern))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=f"{path.name}.*Delete it"):
        get_all()
    path.unlink()
    assert get_all() == first


def test_a_cache_that_cannot_be_written_is_named(mirror, cache):
    cache.write_text("a file, where a folder should be")
    with pytest.raises(InputError, match="set FINECAL_CACHE"):
        get_all()
