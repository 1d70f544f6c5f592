"""The built-in lists of templates. A model file keeps its own copy, so "default" may change."""


def _each(options: str, names: str) -> list[str]:
    return [f"{name} {options}".strip() for name in names.split()]


#: Version 1 model files hold these features, by name.
BASIC = (
    *_each("", "bias w shape w-2 w-1 w+1 w+2"),
    *_each("", "pre1 pre2 pre3 pre4 suf1 suf2 suf3 suf4 suf5 suf6 suf3-1 suf3+1"),
)


#: Chosen on the dev sets of Basque, Greek, Gothic, English and WNUT-17 together. The minimum counts
#: keep the model small, for about a tenth of a point.
DEFAULT = (
    *BASIC,
    # The word's spelling
    *_each("min=2", "form pre5 pre6 suf7 suf8 last2&shape.first2"),
    *_each("min=2 value=0.5", "gram2 gram3 gram4"),
    # Its labels in training, and those of the words that begin as it does
    *_each("", "tags shape&classes stemtag ending kintag"),
    *_each("min=2", "kinending kinswap&kintag"),
    # Its neighbours' spelling
    *_each("min=2", "shape-1&shape&shape+1 w-1&w w&w+1 suf2&last2-1 suf2&last2+1"),
    *_each("min=3", "w-2&w-1 w-1&w+1 w+1&w+2"),
    # Its neighbours' likely labels, which reach further than the scores of label pairs
    *_each("min=2 value=0.4", "sureparts-2 sureparts-1 sureparts sureparts+1 sureparts+2"),
    *_each("min=2 value=0.4", "guess-6..-1 guess+1..+6"),
    *_each("min=3 value=0.6", "w&guess-1 w&guess+1 guess+1&guess+2 shape&guess-1&guess+1"),
)

PRESETS = {"basic": BASIC, "default": DEFAULT}


def with_columns(n_columns: int) -> list[str]:
    """Return the default features, and some of each column after the word's."""
    patterns = ("{}", "{}-2", "{}-1", "{}+1", "{}+2", "{0}-1&{0} min=2", "{0}&{0}+1 min=2")
    return ["default", *(p.format(f"col{c}") for c in range(1, n_columns) for p in patterns)]
