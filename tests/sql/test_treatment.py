import pytest

from worker.sql.expression import Expression


def of_a(text):
    return Expression(text).treatment.get(("a",))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("a", "kept"),
        ("upper(a)", "computed"),
        ("crc32(a)", "computed"),
        ("pseudonym(a)", "hashed"),
        ("upper(sha2(concat(a, 'salt'), 256))", "hashed"),
        ("hex(hmac('key', a))", "hashed"),
        ("concat(pseudonym(a), a)", "computed"),
        ("coalesce(pseudonym(a), a)", "kept"),
        ("if(a is null, null, pseudonym(a))", "hashed"),
        ("case when a > 1 then 'many' else 'one' end", "tested"),
        ("case a when 1 then 'one' else a end", "kept"),
        ("nvl2(a, 'set', 'unset')", "tested"),
        ("mask(a)", "masked"),
        ("mask(a, null, null, null)", "computed"),
        ("aes_encrypt(a, k)", "encrypted"),
        ("aes_encrypt(b, k, 'GCM', 'DEFAULT', a)", "computed"),
        ("aes_decrypt(aes_encrypt(a, k), k)", "computed"),
        ("transform(a, x -> pseudonym(x))", "hashed"),
        ("transform(a, x -> struct(pseudonym(x.id), x.name))", "computed"),
        ("transform(b, x -> concat(md5(x), a))", "computed"),
        ("filter(a, x -> pseudonym(x) = 'f')", "computed"),
    ],
)
def test_a_reference_is_labelled_by_its_least_hidden_way_to_the_result(text, label):
    assert of_a(text).label == label
    assert of_a(text).hidden == (label not in ("kept", "computed", "tested"))


def test_text_that_only_mentions_a_function_hides_nothing():
    expression = Expression("'pseudonym(a)' /* md5(a) */")
    assert (expression.treatment, expression.hides, expression.needs_secret) == ({}, False, False)


def test_a_call_anywhere_counts():
    assert Expression("if(md5(a) = 'f', 1, 2)").hides
    assert not Expression("md5(a)").needs_secret
    assert Expression("transform(a, x -> pseudonym(x))").needs_secret


def test_treatments_are_ordered_by_how_much_they_hide():
    texts = ["a", "left(a, 3)", "mask(a, 'X', 'x', null)", "mask(a)", "md5(a)", "pseudonym(a)"]
    treatments = [of_a(text) for text in texts]
    assert treatments == sorted(set(treatments))


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("pseudonym(user.id)", ("user", "id")),
        ("(sha2(a, 256))", ("a",)),
        ("md5(a || 'salt')", ("a",)),
        ("pseudonym(a, b)", None),
        ("md5(left(a, 1))", None),
        ("md5(concat(a, uuid()))", None),
        ("left(md5(a), 2)", None),
        ("mask(a)", None),
    ],
)
def test_digest_of(text, reference):
    assert Expression(text).digest_of == reference


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a = 1", ["a = 1"]),
        ("a or b and c", ["a or b and c"]),
        ("a between 1 and 2 AND (b or c) and not d", ["a between 1 and 2", "(b or c)", "not d"]),
        ("((a and b = ' and ') and c)", ["a", "b = ' and '", "c"]),
        ("not (a and b)", ["not (a and b)"]),
    ],
)
def test_conjuncts(text, parts):
    assert [part.text for part in Expression(text, condition=True).conjuncts()] == parts


def test_a_conjunct_means_what_it_meant_in_the_whole():
    first, second = Expression("a and b > 1", condition=True).conjuncts()
    assert (first.evaluate("true"), second.evaluate(1), second.references) == (True, False, (("b",),))
