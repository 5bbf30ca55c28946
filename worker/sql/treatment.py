"""How much of a value can be read from what is made of it."""

from dataclasses import dataclass, field
from decimal import Decimal


@dataclass(frozen=True, order=True, slots=True)
class Treatment:
    """What an expression does to a value. Of two treatments, the smaller hides less."""

    rank: int
    # Orders those of one rank: a wider bucket hides more than a narrow one.
    strength: float
    # One word, such as "hashed", and a few that say how, such as "hashed with the secret".
    label: str = field(compare=False)
    phrase: str = field(compare=False)
    # Where it has two, as `ip_prefix` has for IPv6. To hide as much as another, it must in both.
    second_strength: float = field(default=0, compare=False)

    @property
    def hidden(self) -> bool:
        """Whether the value reaches the result only through a function that hides it."""
        return COMPUTED < self < CONDITION

    def to(self, strength: float, phrase: str, second_strength: float = 0) -> "Treatment":
        """The same kind of treatment, at another strength."""
        return Treatment(self.rank, strength, self.label, phrase, second_strength)


DECRYPTED = Treatment(-1, 0, "decrypted", "decrypted")  # It shows more than the input does.
AS_IS = Treatment(0, 0, "kept", "as it is")
COMPUTED = Treatment(1, 0, "computed", "by functions that do not hide it")
REDACTED = Treatment(2, 0, "redacted", "redacted")
BUCKETED = Treatment(3, 0, "coarsened", "put into buckets")
GEOHASHED = Treatment(4, 0, "coarsened", "cut to a geohash")
TRUNCATED = Treatment(5, 0, "coarsened", "cut to its network")
SHIFTED = Treatment(6, 0, "shifted", "shifted by whole days")
MASKED = Treatment(7, 0, "masked", "masked")
HASHED = Treatment(8, 0, "hashed", "hashed without the secret")
TOKENIZED = Treatment(9, 0, "tokenized", "tokenized with the secret")
ENCRYPTED = Treatment(10, 0, "encrypted", "encrypted")
KEYED = Treatment(11, 0, "hashed", "hashed with the secret")
AGGREGATED = Treatment(12, 0, "aggregated", "aggregated")
CONDITION = Treatment(13, 0, "tested", "only as a condition")


def strictly(treatment: Treatment) -> Treatment:
    """A treatment as a policy counts it: a hash that anyone can compute, a test and a sum hide nothing."""
    return COMPUTED if treatment.rank in (HASHED.rank, AGGREGATED.rank, CONDITION.rank) else treatment


def is_number(literal: object) -> bool:
    return type(literal) in (int, float, Decimal)
