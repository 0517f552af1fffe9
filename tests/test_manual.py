import re
import subprocess
import sys
import tomllib
from pathlib import Path

import finecal as fc
from finecal.effects.methods import METHODS
from finecal.finemap.flags import FLAGS
from finecal.results.schema import TABLES

ROOT = Path(__file__).parents[1]
PAGES = {
    name: (ROOT / "docs" / name).read_text()
    for name in re.findall(r"- (\S+\.md)", (ROOT / "mkdocs.yml").read_text())
}
RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    text = "\n".join([(ROOT / "README.md").read_text(), *PAGES.values()])
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert len(blocks) > 15
    for language, code in blocks:
        done = subprocess.run(
            [*RUNNERS[language], code], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_every_flag_column_method_and_name_is_described():
    wanted = {
        "outputs.md": [f"| `{flag}` | {meaning} |" for flag, meaning in FLAGS.items()]
        + [f"`{column}`" for table in TABLES.values() for column in table],
        "effects.md": [f"`{name}`" for name in METHODS],
        "api.md": [f"fc.{name}" for name in fc.__all__ if name != "__version__"]
        + [f"`{name}`" for name in fc.plots.__all__ if name.islower()],
    }
    assert [
        text for page, texts in wanted.items() for text in texts if text not in PAGES[page]
    ] == []


def test_the_guide_to_the_code_names_every_layer_and_only_what_exists():
    guide, package = PAGES["contributing.md"], Path(fc.__file__).parent
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    table = guide[guide.index("## Layers") : guide.index("## One variant")]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [
        set(layer.split(" | ")) for layer in contract["layers"]
    ]
    for path in re.findall(r"`([\w/]+\.py)`", guide):
        assert (package / path).exists() or (ROOT / path).exists(), path
    for name, path in re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", guide):
        assert re.search(rf"^(def|class) {name}\b", (package / path).read_text(), re.MULTILINE)


def test_the_worked_signals_are_as_the_page_tells(example):
    result = example[1]
    alone, crowded = (result.signals.filter(signal=n).row(0, named=True) for n in (4, 3))
    best = result.variants.filter(signal=4)
    assert best["id"][0] == "rs4813646"
    assert best["pip"][:2].sum() < 0.95 < best["pip"][:3].sum()
    assert alone["standard_size"] == alone["adjusted_size"] == 3
    assert crowded["standard_coverage"] < 0.95 <= crowded["adjusted_coverage"]
    assert crowded["standard_size"] < crowded["adjusted_size"]
