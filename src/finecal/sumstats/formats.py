"""What columns are called. A format is a row of data, not a branch.

Names are written as `plain_name` leaves them: lower case, without punctuation.
"""

from dataclasses import dataclass, field

# Each key's usual names, the most trusted first. names.py understands others.
NAMES = {
    key: names.split()
    for key, names in {
        "chrom": "chrom chr chromosome chrid chrname hg19chrc hg19chr chrb37 chrb38 seqnames",
        "pos": "pos bp position basepairlocation basepair ps chrpos chrposition posb37 posb38 "
        "positionb37 positionb38 poshg19 poshg38 bphg19 bphg38 positionbp",
        "id": "rsid rsids rsnumber rs snp snps snpid id markername markerid marker snpname "
        "variantid variant varid name chrposid leadsnp indexsnp leadvariant",
        "site": "variant variantid chrposid markername",
        "effect_allele": "effectallele ea testedallele codedallele effallele incallele "
        "riskallele a1",
        "other_allele": "otherallele nea oa noneffectallele noncodedallele noneffallele "
        "nonriskallele decallele a2 a0 allele0 omitted",
        "ref": "ref refallele referenceallele",
        "alt": "alt altallele alternateallele alternativeallele",
        "eaf": "eaf effectallelefrequency effectallelefreq freqeffect freqeffectallele a1freq "
        "af1 afallele2 freq1 freqa1 a1frq afalt altfreq altaf aaf codedallelefrequency raf "
        "riskallelefrequency freqtestedallele freqtestedalleleinhrs freq1hapmap "
        "freqallele1hapmapceu af freq frq frequency allelefrequency allelefreq fcon eafhrc "
        "allmetaaf metaaf",
        "maf": "maf impmaf minoraf allmaf minorallelefrequency minorallelefreq afcontrols fu",
        "beta": "beta b effect effectsize es logor logodds lnor slope estimate β",
        "odds_ratio": "oddsratio or hazardratio hr",
        "se": "se standarderror stderr sebeta betase logorse selogor slopese stderror "
        "stderrlogor stderrbeta",
        "variance": "variance varbeta",
        "ci_low": "l95 or95l beta95l cilower lowerci 95cilower lower95ci ci95l orlower lci",
        "ci_high": "u95 or95u beta95u ciupper upperci 95ciupper upper95ci ci95u orupper uci",
        "z": "z zscore zstat zvalue zstatistic zorfstat tstat tstatistic torfstat stat ez",
        "chisq": "chisq chi2",
        "p": "p pvalue pval pvalues pvalnominal pvalueassociation pwald plrt pscore",
        "neglog10p": "neglog10p neglog10pvalue neglog10pval minuslog10pval minuslog10p mlogp "
        "mlog10p log10p log10pvalue logp lp",
        "ln_p": "lnp",
        "n": "n samplesize ntotal totaln totalsamplesize nsamples obsct nmiss ncompletesamples "
        "nanalyzed ss ns",
        "cases": "cases ncase ncases ncas nca numcases casestotal nc",
        "controls": "controls ncontrol ncontrols nctrl ncon nco numcontrols controlstotal",
        "n_effective": "neffective neff",
        "half_n_effective": "neffhalf neffdiv2",
        "info": "info imputationinfo impinfo infoscore imputationquality rsq r2hat machr2 si",
        "direction": "direction dire",
        "het_p": "hetp hetpval hetpva hetpvalue qpvalue phet",
        "log10_het_p": "loghetp log10hetp",
        "weight": "priorweight",
        "trait": "trait phenotype pheno moleculartraitid phenotypeid",
        "distance": "tssdistance startdistance distancetotss",
        "test": "test",
        "low_confidence": "lowconfidencevariant",
        # These are read only where a format or the user names them.
        "sign": "",
        "pos0": "",
        "ref_alt": "",
        "frequency_allele": "",
        "model": "",
        "effect_count": "",
        "allele_number": "",
        "heterozygotes": "",
        "homozygotes": "",
        "failure": "",
    }.items()
}

SIGNED = ("beta", "odds_ratio", "z")
# These give way to any column whose name says that it is the effect allele, or the other one.
NUMBERED_ALLELES = ("a1", "a2", "a0", "allele0")

# Pairs of names that do not say which of the two alleles the effect belongs to.
UNSETTLED_ALLELES = (
    ("allele1", "allele2"),
    ("allelea", "alleleb"),
    ("al1", "al2"),
    ("minorallele", "majorallele"),
)


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    signature: str
    """Columns that, all together, identify it."""
    columns: dict[str, str] = field(default_factory=dict)
    """Keys whose names are not the usual ones. An empty entry means that there is no column."""
    without: str = ""
    """Columns that show a file to be of a format that only looks like it."""
    alleles_in_id: bool = False
    """Whether IDs read CHR:POS:REF:ALT, with the effect for ALT."""
    packed: dict[str, str] = field(default_factory=dict)
    """Keys whose column reads NAME=value;NAME=value, with their names there."""
    has_several_degrees: bool = False
    """Whether its test has more than one degree of freedom."""
    ref_alt_unsettled: bool = False
    needs_alleles: bool = False
    missing: str | None = None
    meaning_of_25: str | None = None
    """What a human chromosome 25 is, since programs differ."""


_HARMONISED = {
    "chrom": "hmchrom",
    "pos": "hmpos",
    "id": "hmrsid",
    "effect_allele": "hmeffectallele",
    "other_allele": "hmotherallele",
    "beta": "hmbeta",
    "odds_ratio": "hmoddsratio",
    "ci_low": "hmcilower",
    "ci_high": "hmciupper",
    "eaf": "hmeffectallelefrequency",
    "z": "",
}
_REGENIE = {"pos": "genpos", "effect_allele": "allele1", "test": "test", "failure": "extra"}
_FIRST_OF_TWO = {"effect_allele": "allele1", "other_allele": "allele2"}
_SECOND_OF_TWO = {"effect_allele": "allele2", "other_allele": "allele1"}

CANONICAL = Format("finecal", "effectallele otherallele beta se z neglog10p")
GENERIC = Format("generic", "")
QTLTOOLS = Format(
    "QTLtools",
    "varid varchr varfrom nompval slope",
    {"trait": "pheid grpid", "chrom": "varchr", "pos": "varfrom", "p": "nompval",
     "distance": "distphevar", "n": ""},
    alleles_in_id=True,
)  # fmt: skip

# The first whose signature fits is taken. docs/inputs.md gives the source for each.
FORMATS = (
    CANONICAL,
    Format("GWAS Catalog harmonised", "hmeffectallele hmchrom", _HARMONISED, needs_alleles=True),
    Format("GWAS-SSF", "basepairlocation effectallele", meaning_of_25="MT"),
    Format("GWAS-VCF", "chrom ref alt es"),
    Format(
        "PLINK 2",
        "id a1 obsct",
        {"test": "test", "effect_count": "a1ct", "allele_number": "allelect",
         "other_allele": "omitted ax a2"},
        meaning_of_25="X",
    ),
    Format("PLINK 1", "chr snp bp nmiss", {"test": "test", "z": "stat t z"}, meaning_of_25="X"),
    Format("PLINK 1", "chr snp bp a1 fa fu", meaning_of_25="X"),
    # Its N counts studies, and the columns that end in (R) are for random effects.
    Format("PLINK 1 meta-analysis", "snp n p pr q i", {"n": "", "het_p": "q"}, meaning_of_25="X"),
    # Its Z and N are those of the input.
    Format(
        "MTAG",
        "mtagbeta mtagse",
        {"beta": "mtagbeta", "se": "mtagse", "z": "mtagz", "p": "mtagpval",
         "eaf": "frq metafreq eaf"},
    ),
    # Its beta_0 is the intercept of a regression on ancestry, and not the effect that p tests.
    Format(
        "MR-MEGA",
        "pvalueassociation ndfassociation",
        {"beta": "", "se": "", "direction": "effects", "het_p": "pvalueresidualhet"},
        has_several_degrees=True,
    ),
    Format(
        "GENESIS",
        "est estse",
        {"beta": "est", "se": "estse", "z": "scorestat waldstat",
         "p": "spapval scorepval waldpval p pval"},
    ),
    Format(
        "GENESIS",
        "score scorese scorestat",
        {"se": "", "z": "scorestat", "p": "spapval scorepval p pval"},
    ),
    # Its chisq is the fit of the whole model.
    Format(
        "Genomic SEM",
        "est pvalestimate",
        {"beta": "est", "se": "sec se", "z": "zestimate", "p": "pvalestimate", "chisq": ""},
    ),
    # Its b, se and p are those of the input.
    Format("mtCOJO", "bc bcse bcpval", {"beta": "bc", "se": "bcse", "p": "bcpval"}),
    Format("Hail", "locus alleles", {"site": "locus", "ref_alt": "alleles"}),
    # REGENIE's GENPOS is in base pairs, and BOLT-LMM's is in morgans.
    Format("REGENIE", "genpos allele0 allele1 log10p", _REGENIE, without="pboltlmminf"),
    Format("REGENIE", "chrom genpos allele0 allele1", _REGENIE, without="pboltlmminf plinreg bp"),
    Format(
        "BOLT-LMM",
        "genpos allele1 allele0",
        {"effect_allele": "allele1", "p": "pboltlmm pboltlmminf plinreg p pval pvalue",
         "chisq": "chisqboltlmm chisqboltlmminf chisqlinreg chisq"},
    ),
    Format(
        "REGENIE htp",
        "cohort model lcieffect",
        {"id": "name", "beta": "effect", "model": "model", "test": "model", "ci_low": "lcieffect",
         "ci_high": "ucieffect", "se": "info", "neglog10p": "info", "info": "info"},
        packed={"se": "REGENIE_SE", "neglog10p": "LOG10P", "info": "INFO"},
    ),
    Format("SAIGE", "allele1 allele2 afallele2", {**_SECOND_OF_TWO, "z": ""}),
    Format("GEMMA", "ps nmiss allele1 allele0", {"effect_allele": "allele1", "n": "nobs"}),
    Format("METAL", "markername allele1 allele2 effect stderr", _FIRST_OF_TWO),
    Format("METAL", "markername allele1 allele2 zscore", {**_FIRST_OF_TWO, "n": "n weight"}),
    Format("METAL", "allele1 allele2 direction", _FIRST_OF_TWO),
    Format("METAL", "allele1 allele2 freq1", _FIRST_OF_TWO),
    Format("GIANT", "allele1 allele2 freqallele1hapmapceu", _FIRST_OF_TWO),
    Format(
        "GWAMA",
        "rsnumber referenceallele otherallele",
        {"effect_allele": "referenceallele", "direction": "effects"},
        missing="-9",
    ),
    Format(
        "SNPTEST",
        "rsid allelea alleleb alltotal",
        {"effect_allele": "alleleb", "other_allele": "allelea", "beta": "frequentistaddbeta1",
         "se": "frequentistaddse1", "p": "frequentistaddpvalue", "n": "alltotal",
         "info": "frequentistaddinfo info", "heterozygotes": "allab", "homozygotes": "allbb"},
    ),
    Format("Merlin", "al1 al2 freq1 lod", {"effect_allele": "al1", "other_allele": "al2"}),
    Format(
        "Neale lab",
        "variant minorallele ncompletesamples",
        {"effect_count": "ac"},
        alleles_in_id=True,
    ),
    Format(
        "eQTL Catalogue",
        "moleculartraitid ac an",
        {"effect_count": "ac", "allele_number": "an", "info": "r2"},
    ),
    Format(
        "GTEx or tensorQTL",
        "variantid slope slopese",
        {"trait": "phenotypeid geneid"},
        alleles_in_id=True,
    ),
    QTLTOOLS,
    Format("tensorQTL trans", "variantid phenotypeid b bse", alleles_in_id=True),
    Format("FinnGen", "ref alt sebeta afalt", meaning_of_25="MT"),
    # Early releases call the frequency of alt `maf`. In PheWeb's files, that is the minor allele's.
    Format("FinnGen", "ref alt sebeta mafcases", {"eaf": "maf"}, meaning_of_25="MT"),
    Format("PheWeb", "ref alt sebeta", meaning_of_25="MT"),
    Format("PGC", "fcas fcon", ref_alt_unsettled=True),
    Format("PGC", "impinfo ncas ncon", ref_alt_unsettled=True),
    Format("fastGWA", "chr snp pos a1 a2 af1"),
    Format("GCTA-COJO results", "snp refa freq b", {"effect_allele": "refa"}),
    Format("GCTA", "snp a1 a2 freq b se"),
    Format("LDSC", "snp a1 a2 z n frq", {"eaf": "eaf", "maf": "frq maf"}, without="beta or se"),
    Format("LDSC", "snp a1 a2 z n", without="beta or se"),
    Format("FINEMAP", "rsid allele1 allele2 maf beta se"),
    Format("generic", "allele1 allele0", {"effect_allele": "allele1"}),
    GENERIC,
)  # fmt: skip
