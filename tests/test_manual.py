import re
import subprocess
import sys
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
