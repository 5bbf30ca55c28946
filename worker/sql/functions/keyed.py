"""Functions that hide a value under the hash secret. Their results are stored, so they must never change."""

import hmac
import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Annotated, Any, NoReturn

from fastfpe import ff1

from worker.records.conversion import to_record
from worker.records.types import DATE, INT, NULL, STRING, TIMESTAMP, TIMESTAMP_NTZ
from worker.sql.calendar.arithmetic import checked_timestamp, plus_days
from worker.sql.calendar.days import DAY
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import DECIDES, UNTYPED, Family, Prepared
from worker.sql.digest import keyed_digest
from worker.sql.errors import ExpressionError, invalid_argument
from worker.sql.secrets import fingerprint
from worker.sql.treatment import KEYED, SHIFTED, TOKENIZED, Treatment, is_number

family = Family("Anonymizing")

Hashed = Annotated[Code, UNTYPED]
Text = Annotated[Code, STRING]

# NIST asks for a million possible values. FF1's time grows with the square of the length.
_FEWEST_DIGITS, _MOST_DIGITS = 6, 1_000
_DIGITS = re.compile(r"(\d+)")
_ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)? ?(?:[Zz]|UTC|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


@family.rule(hides=KEYED, needs_secret=True)
def pseudonym(call: Call, value: Hashed, *others: Hashed) -> Code:
    """Not in Spark. The digest that `field_mapper` gives with `hash: keyed`: 32 hex digits, or null if all
    the values are null. The secret of the examples here is `correct-horse-battery-staple`.

    pseudonym(4.3167, 40.05) => "5f1e61db5a621f4e5a450d5c0c7f80b5"
    """
    secret = call.dialect.hash_secret
    values = [_as_recorded(call, argument) for argument in (value, *others)]
    nullable = all(argument.nullable for argument in values)
    digest = keyed_digest(secret, of_one=not others) if secret else _no_secret(call)
    return call.apply_to_nulls(STRING, digest, *values, nullable=nullable)


def _positive(days: int) -> int:
    if days < 1:
        raise invalid_argument("'shift_date' needs max_days of 1 or more")
    return days


def _shifting(_: Any, __: Any, max_days: Any) -> Treatment:
    return (
        SHIFTED.to(float(max_days), f"shifted by up to {max_days} days") if is_number(max_days) else SHIFTED
    )


@family.rule(hides=_shifting, needs_secret=True)
def shift_date(
    call: Call,
    t: Code,
    subject: Annotated[Hashed, DECIDES],
    max_days: Annotated[Code, INT, Prepared(_positive)],
) -> Code:
    """Not in Spark. A date or timestamp moved by 1 to `max_days` whole days, forwards or back. A subject
    always moves by the same days, so the time between its records stays. ISO text stays text of the same
    form. Without a subject the result is null.

    shift_date(date'2024-03-01', 'patient-7', 30) => "2024-02-20"
    shift_date('2024-03-01T09:30:00+01:00', 'patient-7', 30) => "2024-02-20T09:30:00+01:00"
    """
    if t.type is not NULL and t.type not in _MOVES:
        raise call.wrong_type(t, "a DATE, a TIMESTAMP such as timestamp_millis(n), or ISO text")
    kind, key = STRING if t.type is NULL else t.type, _key_for(call.dialect.hash_secret, b"shift_date")
    move, digest = _MOVES[kind], keyed_digest(key, of_one=True) if key else _no_secret(call)

    def shifted(time: Any, who: Any, most: int) -> Any:
        days = int(str(digest(who)), 16) % (2 * most) - most
        return move(time, days + (days >= 0))

    return call.apply(kind, shifted, t, _as_recorded(call, subject), max_days)


def _move_text(text: str, days: int) -> str:
    try:
        if _ISO_TIME.fullmatch(text):
            return date.fromordinal(date.fromisoformat(text[:10]).toordinal() + days).isoformat() + text[10:]
    except (ValueError, OverflowError):
        pass
    raise invalid_argument("'shift_date' needs text such as 2024-03-01; read other forms with to_timestamp")


def _move_timestamp(micros: int, days: int) -> int:
    return checked_timestamp(micros + days * DAY)


_MOVES: dict[Any, Callable[[Any, int], Any]] = {
    STRING: _move_text,
    DATE: plus_days,
    TIMESTAMP: _move_timestamp,
    TIMESTAMP_NTZ: _move_timestamp,
}


@family.rule(hides=TOKENIZED, needs_secret=True)
def tokenize(call: Call, text: Text) -> Code:
    """Not in Spark. The text with its digits encrypted as one number under NIST's FF1, and all else in place.
    Text with fewer than 6 digits or more than 1,000 fails the record.

    tokenize('4111-1111-1111-1111') => "2702-2891-2623-3926"
    """
    return call.apply(STRING, _under_ff1(call, ff1.encrypt, call.dialect.hash_secret), text)


@family.rule(reveals=TOKENIZED, needs_secret=True)
def detokenize(call: Call, text: Text, secret: Annotated[Code | None, STRING, DECIDES] = None) -> Code:
    """Not in Spark. The reverse of `tokenize`, under the same scope. `secret` is the fingerprint of the
    secret that made the token. It must be given while previous secrets are set, since the wrong one gives
    other digits and no error.

    detokenize('2702-2891-2623-3926') => "4111-1111-1111-1111"
    detokenize('2702-2891-2623-3926', '9dc4edeeac0742ae') => "4111-1111-1111-1111"
    """
    own = call.dialect.hash_secret
    if secret is None or not own:
        return call.apply(STRING, _under_ff1(call, ff1.decrypt, own), text)
    secrets = call.dialect.secrets or {fingerprint(own): own}
    reversals = {name: _under_ff1(call, ff1.decrypt, known) for name, known in secrets.items()}

    def reverse(token: str, name: str) -> str:
        if name not in reversals:
            raise invalid_argument(
                f"'detokenize' names a secret that is not set; those that are have the fingerprints "
                f"{', '.join(reversals)}"
            )
        return reversals[name](token)

    return call.apply(STRING, reverse, text, secret)


def _under_ff1(
    call: Call, cipher: Callable[[str, str, str, str], str], secret: bytes | None
) -> Callable[[str], str]:
    if not (key := _key_for(secret, b"tokenize")):
        return _no_secret(call)
    change = partial(cipher, key.hex(), "", "0123456789")

    def token(text: str) -> str:
        parts = _DIGITS.split(text, _MOST_DIGITS + 1)
        digits = "".join(parts[1::2])
        if not (_FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS and digits.isascii()):
            raise invalid_argument(
                f"'{call.name}' needs {_FEWEST_DIGITS} to {_MOST_DIGITS:,} digits, all from 0 to 9"
            )
        changed, start = change(digits), 0
        for index in range(1, len(parts), 2):
            parts[index] = changed[start : (start := start + len(parts[index]))]
        return "".join(parts)

    return token


def _key_for(secret: bytes | None, purpose: bytes) -> bytes | None:
    """Pseudonyms and scopes are HMACs of UTF-8 under the same secret, and UTF-8 never has the byte 0xFF."""
    return secret and hmac.digest(secret, b"\xff" + purpose, "sha256")


def _as_recorded(call: Call, code: Code) -> Code:
    return call.apply(code.type, write, code) if (write := to_record(code.type)) else code


def _no_secret(call: Call) -> Callable[..., NoReturn]:
    def fail(*_: object) -> NoReturn:
        raise ExpressionError(
            "MISSING_HASH_SECRET", f"{call.name}() needs a secret; set TAILRACE_HASH_SECRET"
        )

    return fail
