"""How a hash secret is named without giving it away, and how a `hash_scope` derives its own."""

import hmac


def fingerprint(secret: bytes) -> str:
    """The name of a secret. Commits and pipeline files hold it, so it must never change."""
    # The text is not UTF-8, so that no digest and no `hash_scope` is made from the same.
    return hmac.digest(secret, b"\xfftailrace fingerprint", "sha256")[:8].hex()


def scoped(secret: bytes, scope: str | None) -> bytes:
    return hmac.digest(secret, scope.encode(), "sha256") if scope else secret


def which_secret(current: bytes | None, previous: list[bytes]) -> str:
    """The refusal of a `detokenize` that names no secret, where several are set."""
    names = [f"'{fingerprint(current)}' is today's"] if current else []
    names += [f"'{fingerprint(secret)}' is previous secret {n}" for n, secret in enumerate(previous, 1)]
    return (
        "previous secrets are set, and a token does not show which secret made it; give that secret's "
        f"fingerprint, as in detokenize(token, '{fingerprint(current or previous[0])}'): {', '.join(names)}"
    )
