"""Reads a browser's User-Agent header."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated

from worker.records.types import STRING, StructType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family

family = Family("JSON and URLs")

_AGENT = StructType(tuple((name, STRING) for name in ("browser", "browser_version", "os", "device")))
# Together these bound the cache, and the first also bounds the time of a search.
_LONGEST_AGENT = 1_000
_CACHED_AGENTS = 5_000


@family.rule(extra=("ua_parser", "user-agents"))
def parse_user_agent(call: Call, text: Annotated[Code, STRING]) -> Code:
    """Not in Spark. A struct of `browser`, `browser_version`, `os` and `device`, as ua-parser finds them in
    the first 1,000 characters. Each is null if it is not recognized. It needs the extra `user-agents`.

    parse_user_agent('Mozilla/5.0 (X11; Linux x86_64; rv:124.0) Gecko/20100101 Firefox/124.0').os => "Linux"
    parse_user_agent('curl/8.5.0') => {"browser":"curl","browser_version":"8.5.0","os":null,"device":null}
    """
    return call.apply(_AGENT, f"{call.program.bind(_parser())}({{0}}[:{_LONGEST_AGENT}])", text)


@cache
def _parser() -> Callable[[str], tuple[str | None, ...]]:
    from ua_parser import Parser, load_lazy_builtins
    from ua_parser.regex import Resolver

    parse = Parser(Resolver(load_lazy_builtins())).parse

    @lru_cache(maxsize=_CACHED_AGENTS)
    def parsed(text: str) -> tuple[str | None, ...]:
        found = parse(text)
        agent = found.user_agent
        numbers = (agent.major, agent.minor, agent.patch) if agent else ()
        return (
            agent.family if agent else None,
            ".".join(filter(None, numbers)) or None,
            found.os.family if found.os else None,
            found.device.family if found.device else None,
        )

    return parsed
