"""The built-in lists of templates. A model file keeps its own copy, so "default" may change."""

#: Version 1 model files hold these features, by name.
BASIC = (
    *("bias", "w", "shape", "w-2", "w-1", "w+1", "w+2"),
    *(f"pre{n}" for n in range(1, 5)),
    *(f"suf{n}" for n in range(1, 7)),
    *("suf3-1", "suf3+1"),
)

#: Chosen on the dev sets of Basque, Greek, Gothic, English and WNUT-17 together.
DEFAULT = (
    *BASIC,
    *(
        "pre5",
        "pre6",
        "suf7",
        "suf8",
        "gram2 value=0.5",
        "gram3 value=0.5",
        "gram4 value=0.5 min=2",
    ),
    *("tags", "ending", "stemtag"),
    *(
        f"{name} min=2"
        for name in ("w-1&w", "w&w+1", "suf2&w-1", "last2&w-2", "suf2&last2+1", "suf2&last2-1")
    ),
    *(
        f"{name} min=2"
        for name in ("suf2-1", "suf2+1", "last2&shape.first2", "shape-1&shape&shape+1")
    ),
    *(f"{name} min=2" for name in ("classes+1", "classes+2", "classes&classes+1")),
    *("guess-6..-1 value=0.4 min=2", "guess+1..+6 value=0.4 min=2"),
)

PRESETS = {"basic": BASIC, "default": DEFAULT}


def with_columns(n_columns: int) -> list[str]:
    """Return the default features, and some of each column after the word's."""
    patterns = ("{}", "{}-2", "{}-1", "{}+1", "{}+2", "{0}-1&{0} min=2", "{0}&{0}+1 min=2")
    return ["default", *(p.format(f"col{c}") for c in range(1, n_columns) for p in patterns)]
