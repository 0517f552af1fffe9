"""Which variant each row is of: its position, ID and alleles, wherever the file has them."""

import polars as pl

from finecal.io.frames import MISSING, as_positions, as_text
from finecal.regions import ANY_SPECIES
from finecal.sumstats.piece import Piece

SITE_IN_ID = (
    r"^(?:(?i)chr)?([0-9]{1,2}[A-Za-z]?|[WXYZwxyz]|(?i:MT?))[:_](\d{1,10})"
    r"(?:$|[:_](?:([A-Za-z]+)[:_/]([A-Za-z]+))?)"
)
ALLELE_PAIR = r"(?i)^\W*([ACGT]+)\W+([ACGT]+)\W*$"  # As in A/G, A>G and ["A","G"].
_NO_ID = [*{spelling for name in MISSING for spelling in (name, name.lower())}, "NaN", "None"]


def read_variants(piece: Piece) -> dict[str, pl.Series]:
    ids = _ids(piece)
    chrom, pos = piece.column("chrom"), piece.column("pos")
    effect, other = piece.alleles("effect_allele"), piece.alleles("other_allele")
    in_id = "ref_alt" in piece or (
        piece.layout.format.alleles_in_id and "effect_allele" not in piece
    )
    if in_id or "chrom" not in piece or "pos" not in piece:
        # A lone position column, such as chr_pos, holds both.
        both = "pos" in piece and not pos.dtype.is_numeric()
        both = both and as_text(pos).head(100).str.contains(SITE_IN_ID).any()
        given = (as_text(piece.column(key)) for key in ("ref_alt", "site") if key in piece)
        named = next((c for c in given if not c.head(100).str.contains(ALLELE_PAIR).any()), ids)
        site = (pos if both else named).str.extract_groups(SITE_IN_ID).struct.unnest()
        chrom = chrom if "chrom" in piece else site[:, 0]
        pos = pos if "pos" in piece and not both else site[:, 1]
        if in_id:
            pair = site[:, 2:]
            if "ref_alt" in piece and named.name != piece.name("ref_alt"):
                pairs = as_text(piece.column("ref_alt")).str.extract_groups(ALLELE_PAIR)
                pair = pairs.struct.unnest()
            other, effect = (alleles.str.to_uppercase() for alleles in pair)
    if (
        "ref" in piece
        and "alt" in piece
        and piece.name("ref") != piece.layout.columns.get("other_allele")
    ):
        other = _partner(piece, effect, other)
    pos = as_positions(pos, piece.source)
    pos = pos + 1 if piece.layout.counts_from_zero else pos
    chrom = ANY_SPECIES.chromosomes(chrom)  # The species is known only once all rows are read.
    # PLINK puts unplaced variants at 0.
    unplaced = (pos <= 0) | (pos >= 2**32)
    if unplaced.any():
        pos = pos.clone().scatter(unplaced.arg_true(), None)
    return {"chrom": chrom, "pos": pos, "id": ids, "effect_allele": effect, "other_allele": other}


def _ids(piece: Piece) -> pl.Series:
    ids = as_text(piece.column("id"))
    lengths = ids.str.len_bytes()
    short = lengths <= max(map(len, _NO_ID))
    if short.any() and ids.filter(short).is_in(_NO_ID).any():
        ids = ids.replace(_NO_ID, None)
    if ids.str.contains(",", literal=True).any():  # A variant with several rsIDs goes by the first.
        ids = ids.str.replace(r"^(rs\d+), ?rs.*", "$1")
    return ids


def _partner(piece: Piece, effect: pl.Series, other: pl.Series) -> pl.Series:
    """The other allele, where the file lists a site's alleles and names only the effect's."""
    if "other_allele" in piece and not other.str.contains(",", literal=True).any():
        return other
    ref, alt = piece.alleles("ref"), piece.alleles("alt")
    partner = alt.zip_with(effect == ref, ref)
    partner = partner.scatter(partner.str.contains(",", literal=True).arg_true(), None)
    return partner.zip_with(other.str.contains(",", literal=True).fill_null(True), other)
