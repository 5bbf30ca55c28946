"""The forms of values that `init` knows, such as times, ids, labels and positions."""

import re

_DATE = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}|(?:\w{3}, )?\d\d? [A-Z][a-z]{2} \d{4}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?"

is_time = re.compile(rf"(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK}").fullmatch
is_day = re.compile(rf"(?:{_DATE})(?:[T ]00:00.*)?").fullmatch
is_number = re.compile(r"[-+]?\d{1,300}(?:\.\d+)?(?:[eE][-+]?\d)?", re.ASCII).fullmatch
# With a unit, or a decimal comma: `0.06s`, `21,5 °C`, `120/80`.
is_quantity = re.compile(
    r"[-+]?\d{1,6}(?:[.,]\d+)?(?: ?[a-zA-Zµ°%][a-zA-Z/²³]{0,4})?|\d{1,3}/\d{1,3}"
).fullmatch
is_position = re.compile(r" ?[-+]?\d{1,3}\.\d+ ?, ?[-+]?\d{1,3}\.\d+ ?", re.ASCII).fullmatch
# A UUID, a MAC address or a digest.
is_id = re.compile(r"(?:[0-9A-Fa-f]{2}[:-]?){6,}").fullmatch
is_json = re.compile(r"\s*[{\[].*[}\]]\s*", re.DOTALL).fullmatch
# Up to three words, without a link or a long number.
is_label = re.compile(r"(?!.*(?:\d{4}|\d\.\d{3}|//|@))\S{0,50}(?: \S{1,20}){0,2}").fullmatch
is_product = re.compile(r"(?!.*(?:[0-9A-Fa-f]{9}|//|@))\S{0,40}(?: \S{1,20}){0,2}").fullmatch
is_code = re.compile(r"[A-Za-z_-]{1,40}").fullmatch
# A link without ids, such as one that names a set of codes.
is_system = re.compile(r"https?://[\w.]+(?:/[A-Za-z][A-Za-z-]*\d?)*").fullmatch
# As a field's name, this is data.
has_id = re.compile(r"\d{4}|(?:[0-9A-Fa-f]{2}[:-]){3}|(?=.*\d.*[A-Za-z].*\d)[0-9A-Za-z]{8}|@.*\.|://").search
