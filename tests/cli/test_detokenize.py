"""While previous secrets are set, `detokenize` must say which secret it means."""

import json

import pytest

from tests.offline import SECRET, engine, result
from worker.config.mistakes import PipelineMistakes
from worker.sql.secrets import fingerprint

NEW, CARD = b"the-secret-that-came-afterwards", "4111-1111-1111-1111"
OLD_NAME, NEW_NAME = fingerprint(SECRET), fingerprint(NEW)
ROTATED = {"hash_secret": NEW, "previous_secrets": (SECRET,)}


def replacing(expression, **keys):
    return {"steps": [{"field_replacer": {"field": "card", "expression": expression}}], **keys}


@pytest.mark.parametrize(
    "keys",
    [
        replacing("upper(detokenize(_value))"),
        {"key": {"expression": "detokenize(card)"}, "tombstones": "none"},
        {"outputs": [{"topic": "out", "when": "detokenize(card) = '1'"}]},
    ],
)
def test_a_call_that_names_no_secret_is_refused_once_there_are_two(keys):
    engine(keys)
    with pytest.raises(PipelineMistakes, match=f"'{NEW_NAME}' is today's, '{OLD_NAME}' is previous secret 1"):
        engine(keys, **ROTATED)


@pytest.mark.parametrize("scope", [{}, {"hash_scope": "partner"}])
def test_each_token_is_reversed_under_the_secret_that_the_call_names(scope):
    reverse = replacing(f"detokenize(_value, if(is_old, '{OLD_NAME}', '{NEW_NAME}'))", **scope)
    for secret in (SECRET, NEW):
        record = {"card": CARD, "is_old": secret == SECRET}
        token = result(replacing("tokenize(_value)", **scope), record, hash_secret=secret)
        assert json.loads(result(reverse, token, **ROTATED)) == record != json.loads(token)


def test_a_secret_that_is_not_set_fails_the_record():
    failure = result(replacing(f"detokenize(_value, '{NEW_NAME}')"), {"card": CARD})
    assert failure == "INVALID_PARAMETER_VALUE"


def test_the_commands_without_a_broker_refuse_it_too(tailrace, pipeline, monkeypatch):
    monkeypatch.setenv("TAILRACE_HASH_SECRET", NEW.decode())
    monkeypatch.setenv("TAILRACE_PREVIOUS_HASH_SECRETS", SECRET.decode())
    for call, status in ("detokenize(card)", 2), (f"detokenize(card, '{OLD_NAME}')", 0):
        file = pipeline(f'steps: [{{field_adder: {{field: plain, expression: "{call}"}}}}]')
        for command in ("check", file), ("preview", file), ("eval", call):
            ended = tailrace(*command, stdin='{"card":"2702-2891-2623-3926"}')
            assert (ended.status, OLD_NAME in ended.err) == (status, bool(status))
            assert (CARD in ended.out) == (not status and command[0] != "check")
