"""Java counts a string in UTF-16 units, of which a character beyond U+FFFF takes two."""


def length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut(text: str, at: int) -> tuple[str, str]:
    """The first `at` units and the rest."""
    if text.isascii():
        return text[:at], text[at:]
    units = text.encode("utf-16-le", "surrogatepass")
    head, tail = units[: 2 * at], units[2 * at :]
    return head.decode("utf-16-le", "surrogatepass"), tail.decode("utf-16-le", "surrogatepass")


def well_formed(text: str) -> str:
    """Joins the halves of each character. One left alone becomes `?`, as when Java writes UTF-8."""
    if text.isascii():
        return text
    joined = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return joined.encode(errors="replace").decode()
