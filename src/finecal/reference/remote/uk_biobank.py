"""LD among UK Biobank's unrelated British participants, as PolyFun's authors published it.

Weissbrod et al. (2020), Nature Genetics 52:1355. CC BY 4.0.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import polars as pl

from finecal.errors import Notes, counted, require
from finecal.options.panel import PanelOptions
from finecal.reference.remote import transfer
from finecal.reference.remote.cache import Downloads, RemoteFile
from finecal.reference.remote.named import Named
from finecal.reference.source import VARIANTS, VariantIndex
from finecal.reference.stores.lists import read_list
from finecal.reference.stores.numpy_files import require_whole_archive
from finecal.reference.stores.windows import Windows, windows_for
from finecal.regions import Region, RegionSet

SITE = "https://broad-alkesgroup-ukbb-ld.s3.amazonaws.com/UKBB_LD"
PEOPLE = 337_545
_STEP, _WIDTH = 10**6, 3 * 10**6
# The megabases at which each chromosome's first and last windows begin, and those between that
# have none: centromeres, the MHC, and two other stretches of long-range LD.
_LAST = (
    249, 243, 197, 191, 180, 171, 159, 146, 141, 135, 134, 133, 115, 107, 102, 90, 81, 78, 59, 62,
    48, 51,
)  # fmt: skip
_FIRST = {"13": 17, "14": 17, "15": 18, "21": 7, "22": 14}
_GAPS = {
    "1": range(122, 140), "6": range(26, 33), "8": range(8, 10), "9": range(48, 63),
    "11": range(47, 55), "16": range(36, 44),
}  # fmt: skip


@cache
def published(chrom: str) -> list[Region]:
    last = {str(number): last for number, last in enumerate(_LAST, 1)}.get(chrom, -1)
    starts = (n for n in range(_FIRST.get(chrom, 0), last + 1) if n not in _GAPS.get(chrom, ()))
    return [Region(chrom, n * _STEP + 1, n * _STEP + 1 + _WIDTH) for n in starts]


def _file(window: Region, ending: str, check: Callable[[Path], None]) -> RemoteFile:
    name = f"chr{window.chrom}_{window.start}_{window.end}{ending}"
    return RemoteFile(f"{SITE}/{name}", f"ukb/{name}", keep=check)


def _require_list(path: Path) -> None:
    require(read_list(path)["pos"].count(), f"{path}: it lists no variants.")


_list = partial(_file, ending=".gz", check=_require_list)
_matrix = partial(_file, ending=".npz", check=require_whole_archive)


class _Fetched:
    """The windows that this run has asked for. Whatever else the cache holds plays no part."""

    def __init__(self) -> None:
        self.held: set[Region] = set()

    def chroms(self) -> Iterable[str]:
        return {window.chrom for window in self.held}

    def windows(self, chrom: str) -> Sequence[Region]:
        return [window for window in self.held if window.chrom == chrom]

    def variants(self, window: Region) -> Path:
        return _list(window).path

    def matrix(self, window: Region) -> Path:
        return _matrix(window).path


class UkBiobank(Named, Windows):
    def __init__(self, options: PanelOptions, notes: Notes, downloads: Downloads) -> None:
        require(
            not (options.keep or options.panel or options.population),
            "ukb is LD that is ready made, and has no samples to choose from.",
        )
        self.downloads, self._fetched = downloads, _Fetched()
        self._missing: dict[Region, transfer.Missing] = {}
        super().__init__("ukb", self._fetched, PEOPLE, notes)

    def prepared(self, regions: RegionSet) -> "UkBiobank":
        self.fetch(list(regions))
        return self

    def covers(self, region: Region) -> bool:
        return bool(windows_for(region, published(region.chrom)))

    def has_list(self, region: Region) -> bool:
        return all(_list(w).path.exists() for w in self._choose([region], [_list])[0])

    def lists(self, regions: Sequence[Region]) -> list[pl.DataFrame]:
        chosen = self._obtain(regions, [_list], "to tell the genome build, the variants of ")
        return [
            VariantIndex(read_list(_list(windows[0]).path)).within(region)
            if windows
            else VARIANTS.to_frame()
            for region, windows in zip(regions, chosen, strict=True)
        ]

    def fetch(self, loci: Sequence[Region], windows: Sequence[Region] = ()) -> None:
        self._fetched.held.update(*self._obtain(loci, [_list, _matrix], ""))

    def _choose(
        self, regions: Sequence[Region], parts: Sequence[Callable[[Region], RemoteFile]]
    ) -> list[list[Region]]:
        """Each region's windows. One that holds it whole and costs no download comes first."""
        chosen, taken = [], set[Region]()
        for region in regions:
            offered = [w for w in published(region.chrom) if w not in self._missing]
            whole = (w for w in offered if w.start <= region.start and region.end <= w.end)
            free = [w for w in whole if w in taken or all(p(w).path.exists() for p in parts)]
            chosen.append(windows_for(region, free or offered))
            taken.update(chosen[-1])
        return chosen

    def _obtain(
        self, regions: Sequence[Region], parts: Sequence[Callable[[Region], RemoteFile]], why: str
    ) -> list[list[Region]]:
        """Download the regions' windows. Neighbours stand in for one that the server lacks."""
        while True:
            chosen = self._choose(regions, parts)
            files = {part(w): w for windows in chosen for w in windows for part in parts}
            if not (missing := self.downloads.missing(list(files))):
                break
            self._missing |= {files[file]: error for file, error in missing.items()}
        if self._missing and not files and any(map(self.covers, regions)):
            raise next(iter(self._missing.values()))
        lacking = {window for file, window in files.items() if not file.path.exists()}
        self.downloads.files(f"{why}{counted(len(lacking), 'window')} of UK Biobank LD", [*files])
        return chosen
