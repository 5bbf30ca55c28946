"""Counts what `redact` finds and misses in text that Faker makes up: `python -m tools.redaction [SEED]`."""

import sys
from collections import Counter

from faker import Faker

from worker.sql.expression import Expression

LOCALES = ("en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL", "pl_PL", "pt_BR", "ja_JP")
EACH = 200

PERSONAL = {
    "email": lambda fake: fake.email(safe=False),
    "card": lambda fake: fake.credit_card_number(),
    "iban": lambda fake: fake.iban(),
    "ip": lambda fake: fake.ipv4() if fake.boolean() else fake.ipv6(),
    "phone": lambda fake: fake.phone_number(),
    "name": lambda fake: fake.name(),
}
HARMLESS = {
    "date": lambda fake: fake.date_time(end_datetime=2 * 10**9).strftime(
        fake.random_element(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y", "%d-%m-%y", "%Y%m%d%H%M%S"])
    ),
    "version": lambda fake: fake.numerify(fake.random_element(["%.#.#", "v%.#.#.#", "%#.#.%###.##"])),
    "user agent": lambda fake: fake.user_agent(),
    "order number": lambda fake: fake.bothify(
        fake.random_element(["ORD-########", "%#########", "###-#######-#######", "??######", "%###########"])
    ),
    "product code": lambda fake: fake.ean13(),
    "UUID or hash": lambda fake: fake.uuid4() if fake.boolean() else fake.sha1(),
}


def main(seed: int) -> None:
    redact, counts = Expression("redact(text)").evaluate, Counter()
    Faker.seed(seed)
    for fake in map(Faker, LOCALES):
        for kind, make in (PERSONAL | HARMLESS).items():
            for _ in range(EACH):
                around = f"{fake.sentence()} {{}}{fake.random_element([' ', ', ', '. '])}{fake.sentence()}"
                text = around.format(make(fake))
                result = redact(text)
                whole = result == around.format(f"<{kind}>")
                counts[kind, "whole" if whole else "untouched" if result == text else "other"] += 1
    print("| Of 2,000 | Replaced whole | In part, or as another kind | Untouched |\n|---|--:|--:|--:|")
    for kind in PERSONAL | HARMLESS:
        print(
            f"| {kind} | {' | '.join(f'{counts[kind, how]:,}' for how in ('whole', 'other', 'untouched'))} |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
