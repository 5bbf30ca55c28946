"""Access tokens, private keys and passwords, by their issuer's prefix or by the word before them."""

import re

from worker.sql.detectors.shape import Span

# A key that was cut off has no last line, and ends with its base64.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{1,40}-----|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_TOKEN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
      A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])                                # AWS
    | (?:gh[pousr]_|github_pat_|glpat-|npm_|hf_|pypi-|shpat_|dop_v1_|whsec_|[sr]k_(?:live|test)_|sk-|xapp-
        |xox[abeprs]-)(?=[\w-]{0,40}[0-9A-Z])[\w-]{16,}+
    | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+                              # Google
    | SG\.[\w-]{16,32}+\.[\w-]{16,}+                                    # SendGrid
    | (?<![_-])eyJ[\w-]{8,}+(?:\.[\w-]*+){1,3}\.[\w-]*+(?<!\.)          # JSON Web Token
    | (?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]++
    | hooks\.slack\.com/services/[\w/]{20,}+
    )""",
    re.VERBOSE | re.ASCII,
)
_AS_LETTERS = bytes.maketrans(b"0_-", b"aaa")
_LONG_WORD = b"a" * 16
_IN_URL = re.compile(r"://[^\s:/@]{0,100}+:([^\s/]{1,200})@")
_AUTHORIZATION = re.compile(
    r"(?i:bearer|authorization[\"']?[:=] ?[\"']?(?:basic|token)) "
    r"(?=[\w.~+/-]{1,40}[0-9A-Z=])([\w.~+/-]{12,}+=*+)"
)
_LABELS = ("pass", "pwd", "secret", "token", "key")
_LABELLED = re.compile(
    r"""(?:(?P<password>pass(?:word|wd|phrase)|pwd)|secret|token
      |(?:api|access|secret|private|account)[ _-]?key)
    (?:\\?["']?\ {0,3}[:=]\ {0,3}|(?P<prose>\ is:?\ ))
    (?:\\?"(?P<double>[^"\n]{1,500}?)\\?"|'(?P<single>[^'\n]{1,500}+)'
      |(?P<bare>[^\s"'<{\[](?:(?![&;,]\w{1,40}=)[^\s"'])*+))  # Up to a URL's next parameter.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z_-]*|[A-Z_]*|\*+")
_SHORTEST_KEY = 8


def secrets(text: str, shape: bytes) -> list[Span]:
    has_long_word = _LONG_WORD in shape.translate(_AS_LETTERS)
    spans = [found.span() for found in _TOKEN.finditer(text)] if has_long_word else []
    if "PRIVATE KEY" in text:
        spans += [found.span() for found in _PRIVATE_KEY.finditer(text)]
    if "@" in text:
        spans += [found.span(1) for found in _IN_URL.finditer(text)]
    lowered = text.lower()
    if "bearer" in lowered or "authorization" in lowered:
        spans += [found.span(1) for found in _AUTHORIZATION.finditer(text)]
    if any(label in lowered for label in _LABELS):
        for found in _LABELLED.finditer(text):
            start, end = found.span(found.lastgroup or 0)
            value = found["bare"].rstrip(".,;)}]") if found["bare"] else text[start:end]
            if _is_secret(value, found):
                spans.append((start, start + len(value)))
    return spans


def _is_secret(value: str, found: re.Match[str]) -> bool:
    """A plain word, as in `the password is wrong` or `token: expired`, is none."""
    if found["password"] and not found["prose"]:
        return value.strip("*").lower() not in ("", "null", "none", "true", "false")
    is_long = len(value) >= (4 if found["password"] else _SHORTEST_KEY)
    return is_long and (len(value) >= 24 or not _WORD.fullmatch(value))
