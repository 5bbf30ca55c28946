"""The keyed digest of `field_mapper`, as a function."""

from typing import Annotated, NoReturn

from worker.records.conversion import to_record
from worker.records.types import STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import UNTYPED, Family
from worker.sql.digest import keyed_digest
from worker.sql.errors import ExpressionError
from worker.sql.treatment import KEYED

family = Family("Hashes and ciphers")

Hashed = Annotated[Code, UNTYPED]


@family.rule(hides=KEYED, needs_secret=True)
def pseudonym(call: Call, value: Hashed, *others: Hashed) -> Code:
    """Not in Spark. The digest that `field_mapper` gives with `hash: keyed`: 32 hex digits, or null if all
    the values are null. The example's secret is `correct-horse-battery-staple`.

    pseudonym(4.3167, 40.05) => "5f1e61db5a621f4e5a450d5c0c7f80b5"
    """
    secret = call.dialect.hash_secret
    values = [
        call.apply(each.type, write, each) if (write := to_record(each.type)) else each
        for each in (value, *others)
    ]
    nullable = all(each.nullable for each in values)
    return call.apply_to_nulls(
        STRING, keyed_digest(secret) if secret else _no_secret, *values, nullable=nullable
    )


def _no_secret(*_: object) -> NoReturn:
    raise ExpressionError("MISSING_HASH_SECRET", "pseudonym() needs a secret; set TAILRACE_HASH_SECRET")
