"""The names of an export's inputs."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def input_names(names: Iterable[str], *, as_of_old: bool = False) -> dict[str, str]:
    """A name that TensorFlow accepts for each of `names`.

    It is the one that TensorFlow makes of a keyword argument, so a Python caller may also pass
    `**{"fixed acidity": ...}` for `fixed_acidity`. Where that would leave two names alike, the
    letters that ASCII lacks are spelt by their code points.
    """
    names, given = list(names), dict[str, str]()
    plain = Counter(_as_identifier(name).replace("_", "") for name in names)
    # Names that need no change go first, so that they keep themselves.
    for name in sorted(names, key=lambda name: _as_identifier(name) != name):
        identifier = _as_identifier(name)
        if plain[identifier.replace("_", "")] > 1 and not as_of_old:
            spelt = (f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in name)
            identifier = _as_identifier("".join(spelt))
        while identifier in given.values():
            identifier += "_"
        given[name] = identifier
    return {name: given[name] for name in names}


def _as_identifier(name: str) -> str:
    letters = (
        each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each)
    )
    identifier = re.sub("[^A-Za-z0-9]", "_", "".join(letters))
    if not identifier[:1].isalpha():
        identifier = f"arg_{identifier}"
    return f"{identifier}_" if keyword.iskeyword(identifier) or identifier == "self" else identifier
