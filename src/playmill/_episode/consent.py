"""Whether a description says no to the recording's use, in any of the ways that people and forms write that."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

# The starts of words. Any of these means no, whatever else the text says: "granted, then withdrawn".
_WITHDRAWAL = re.compile(
    r"\b(withdr[ae]w|revo[kc]|rescin|retract|cancel|expire|lapsed|remov|delet|eras|opt\w* ?out|"
    r"widerruf|zuruckgezogen|retir|ritirat)"
)
_REFUSAL = re.compile(
    r"\b(den(y|ie)|declin|refus|reject|withh[eo]ld|disagree|disallow|unconsent|unsigned|forbid|prohibit|pending|"
    r"abgelehnt|verweigert|denegad|rechazad|negat)"
)
# These mean no only at the start: "yes, but no audio" is a yes.
_NEGATION = re.compile(
    r"(consent )?(is |was |did |does |do )?"
    r"(no|n|not|none|never|false|f|0|off|without|nein|falsch|non|faux|falso|nao|nee|onwaar|nie|nej|ei|нет|ложь)\b"
)
_NO_REFUSAL = re.compile(
    r"n a$|non ?(commercial|exclusive|profit)|"
    r"(consent )?(is )?(no|not|none)( consent)?( is)? (needed|required|necessary|applicable|restrict|limit|objection)"
)
_FIELD = re.compile(r"consent|opt\w* ?out")
_DEEPEST = 8


def refuses_consent(description: Mapping[str, Any]) -> bool:
    """By `consent`, or by a field that is named after it, such as `consent_withdrawn` or `has_consent`."""
    return any(_says_no(name, value, 0) for name, value in description.items() if _FIELD.search(_words(name)))


def withdraws_consent(description: Mapping[str, Any]) -> bool:
    """Whether it takes back a yes that other descriptions may still hold."""
    return refuses_consent(description) and bool(_WITHDRAWAL.search(_words(consent_fields(description))))


def consent_fields(description: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in description.items() if _FIELD.search(_words(name))}


def _says_no(name: str, value: Any, depth: int) -> bool:
    if value is None or value == "":
        return False
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        return depth > _DEEPEST or any(_says_no(key, item, depth + 1) for key, item in entries)
    name, text = _words(name), _words(value)
    is_negative = bool(_NEGATION.match(text)) and not _NO_REFUSAL.match(text)
    if _WITHDRAWAL.search(name) and not name.endswith(("expires", "revocable")):
        return not is_negative  # "withdrawn": true, or a date
    if name.endswith(("required", "needed", "version", "revocable")):
        return False
    return is_negative or bool(_WITHDRAWAL.search(text.replace("revocable", "")) or _REFUSAL.search(text))


def _words(value: object) -> str:
    """In lower case and without accents, with one space between words, also those of `optedOut`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(value)[:1000])
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters).casefold()))
