import os
import shutil
import socket
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

import finecal as fc
from finecal.cli import main
from tests import builders
from validation.data import DATA

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_network(tmp_path_factory):
    """No test reaches a real server or the user's cache: the mirror is a closed port of our own."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        patch.setenv("FINECAL_MIRROR", address)
        patch.setenv("FINECAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        yield address


def needs(present, what):
    """A developer may lack data or a program. CI may not."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


@pytest.fixture(scope="session")
def data():
    needs(DATA.is_dir(), "The shared data folder")
    return DATA


@pytest.fixture(scope="session")
def program():
    def find(name):
        needs(shutil.which(name), name)
        return shutil.which(name)

    return find


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Exit status 2, and one message with all these words."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        assert self.err.count("Error:") == 1
        message = self.err[self.err.index("Error:") :]
        assert all(word in message for word in words), message
        return True


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["finecal", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def haplotypes():
    return fc.read_haplotypes(builders.PANEL)


@pytest.fixture(scope="session")
def locus(haplotypes):
    return builders.make_locus(haplotypes)


@pytest.fixture(scope="session")
def genome(haplotypes, tmp_path_factory):
    """A small polygenic GWAS with its truth, and the path of its panel."""
    simulated = fc.simulate_genome(haplotypes, blocks=120, causal=60, heritability=0.03, seed=3)
    return simulated.sumstats, simulated.write_panel(tmp_path_factory.mktemp("genome") / "panel")


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    return folder, fc.example(folder)


@pytest.fixture
def beside_example(example, tmp_path, monkeypatch):
    """Work in a folder that has its own copy of `example`, as the docstrings' examples assume."""
    shutil.copytree(example[0], tmp_path / "example")
    monkeypatch.chdir(tmp_path)
