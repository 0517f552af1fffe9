"""A mirror on 127.0.0.1 with the public files' addresses and layouts, which can be made to fail."""

import gzip
import re
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from finecal.reference.remote import transfer

RELEASE = "/1000genomes.s3.amazonaws.com/release/20130502/"
ENSEMBL = "/ftp.ensembl.org/pub/"
GTF = {
    "b37": ENSEMBL + "grch37/release-87/gtf/homo_sapiens/Homo_sapiens.GRCh37.87.chr.gtf.gz",
    "b38": ENSEMBL + "release-109/gtf/homo_sapiens/Homo_sapiens.GRCh38.109.chr.gtf.gz",
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        mirror = self.server
        mirror.requests.append((self.command, self.path, dict(self.headers)))
        if mirror.statuses:
            return self.send_error(mirror.statuses.pop(0))
        if (body := mirror.files.get(self.path)) is None:
            return self.send_error(404)
        size, span = len(body), re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if span and mirror.ranges:
            first, last = int(span[1]), min(int(span[2] or size), size - 1)
            if first >= size:
                return self.send_error(416)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
            body = body[first : last + 1]
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            body = body[: mirror.drop(self.path, len(body))]
            mirror.sent.append((self.path, len(body)))
            with suppress(ConnectionError):
                self.wfile.write(body)
        return None

    do_HEAD = do_GET


class Mirror(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.sent, self.statuses = files, [], [], []
        self.ranges = True
        self.drop = lambda path, size: size
        """How many bytes of an answer are sent before the connection drops."""

    def path(self, ending):
        (found,) = (path for path in self.files if re.search(f"{ending}$", path))
        return found

    def bytes_sent(self, ending=""):
        return sum(size for path, size in self.sent if path.endswith(ending))

    def add_chromosome(self, chrom, vcf):
        version = "v1b" if chrom == "X" else "v5a"
        name = (
            f"ALL.chr{chrom}.phase3_shapeit2_mvncall_integrated_{version}.20130502.genotypes.vcf.gz"
        )
        for ending in ("", ".tbi"):
            self.files[RELEASE + name + ending] = vcf.with_name(vcf.name + ending).read_bytes()


@pytest.fixture(scope="session")
def indexed(program):
    def write(path, text):
        path.write_bytes(
            subprocess.run(
                [program("bgzip")], input=text.encode(), capture_output=True, check=True
            ).stdout
        )
        subprocess.run([program("tabix"), "-p", "vcf", path], check=True)
        return path

    return write


@pytest.fixture(scope="session")
def public_files(data):
    files = {
        RELEASE + "integrated_call_samples_v3.20130502.ALL.panel": (data / "haplotypes/samples.panel").read_bytes(),
        ENSEMBL + "assembly_mapping/homo_sapiens/GRCh38_to_GRCh37.chain.gz": (data / "reference/GRCh38_to_GRCh37.chain.gz").read_bytes(),
    }  # fmt: skip
    for build, path in GTF.items():
        rows = (line.split() for line in gzip.decompress((data / f"reference/genes_{build}.bed.gz").read_bytes()).decode().splitlines())  # fmt: skip
        lines = (
            f'{c[3:]}\tensembl\t{kind}\t{int(a) + 1}\t{b}\t.\t{strand}\t.\tgene_id "ENSG{a}"; gene_name "{name}"; gene_biotype "{"lincRNA" if "." in name else "protein_coding"}";\n'
            for c, a, b, name, _, strand in rows
            for kind in ("gene", "exon")
        )
        files[path] = gzip.compress(("#!genome-build GRCh\n" + "".join(lines)).encode(), 1)
    return files


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FINECAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    return tmp_path / "cache"


@pytest.fixture
def mirror(public_files, data, cache, monkeypatch):
    with Mirror(dict(public_files)) as server:
        server.add_chromosome("2", data / "haplotypes/CTLA4.vcf.gz")
        server.add_chromosome("20", data / "haplotypes/chr20_eur.vcf.gz")
        monkeypatch.setenv("FINECAL_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unplug(no_network, monkeypatch):
    return lambda: monkeypatch.setenv("FINECAL_MIRROR", no_network)
