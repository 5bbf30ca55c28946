"""What `explain` says that each server is sent."""

from tests.offline import engine
from worker.authoring.comparison import more_exposed
from worker.authoring.explanation import page

HASH = {"field_replacer": {"field": "user.email", "expression": "pseudonym(_value)"}}


def posting(value):
    return {"lookup": {"connection": "model", "path": "/score", "post": value, "into": "score"}}


def plan(*steps, **keys):
    return engine({"steps": list(steps), **keys}).plan


def test_explain_lists_each_request_once_with_the_treatment_of_its_sources():
    steps = [
        HASH,
        {"field_renamer": {"text": "body"}},
        {"lookup": {"connection": "crm", "table": "users", "by": "id", "match": "_kafka.key", "into": "c"}},
        {"lookup": {"topic": "sites", "match": "site_id", "into": "site"}},
        posting("user"),
        {"lookup": {"connection": "model", "path": "/{key}", "match": "body", "into": "known"}},
        {"filter": "score.value > 1 AND known.since > 0"},
    ]
    text = "\n".join(page(plan(*steps, outputs=[{"topic": "a"}, {"topic": "b"}]), None))
    assert [paragraph for paragraph in text.split("\n\n") if paragraph.startswith("Server")] == [
        "Server crm is sent\n  a query of users  [step 3 (lookup)]\n    _kafka.key  as it is",
        "Server model is sent\n"
        "  POST /score  [step 5 (lookup)]\n"
        "    user.email        hashed with the secret\n"
        "    user.(any other)  as it is\n"
        "  GET /{key}  [step 6 (lookup)]\n"
        "    text  as it is",
    ]


def test_a_diff_lists_what_a_server_is_sent_now():
    hidden, shown = plan(HASH, posting("user")), plan(posting("user"), HASH)
    assert more_exposed(shown, hidden, None) == [
        "server model: user.email leaves less hidden: as it is, and before hashed with the secret"
    ]
    assert more_exposed(hidden, shown, None) == []
    assert "server model: body leaves now, as it is" in more_exposed(plan(posting("body")), plan(), None)
