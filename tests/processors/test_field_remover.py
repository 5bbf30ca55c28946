import json

import pytest

from tests.offline import result, step

EMPLOYEES = '{"employeeID":1,"employee-ID":2,"employee_ID":3,"former_employeeID":4,"EmployeeID":5}'


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ("remove: {names: [legs.gps]}", '{"legs":[{"gps":1,"n":1},null,{"gps":2}]}', '{"legs":[{"n":1},null,{}]}'),
        ("remove: {names: ['legs[0].gps']}", '{"legs":[{"gps":1},{"gps":2}]}', '{"legs":[{},{"gps":2}]}'),
        ("remove: {names: ['`fw.rev`']}", '{"fw.rev":1,"fw":{"rev":2}}', '{"fw":{"rev":2}}'),
        ("remove: {names: ['`fw`.`rev`']}", '{"fw.rev":1,"fw":{"rev":2}}', '{"fw.rev":1,"fw":{}}'),
        ("remove: {names: [rack-id, First Name]}", '{"rack-id":1,"rack":5,"id":3,"First Name":1}', '{"rack":5,"id":3}'),
        ("remove: {names: [pin]}", '{"pin":1,"PIN":2,"a":{"pin":3}}', '{"a":{"pin":3}}'),
        ("remove: {names: [pin]}", '{"pin":1,"n":1,"pin":2}', '{"n":1}'),
        ("remove: {names: [a.pin]}", '{"a":{"pin":1},"a":2}', '{"a":2}'),
        ("remove: {names: [on, off]}", '{"on":1,"off":2,"true":3}', '{"true":3}'),
        ("remove: {names: [absent, n.absent]}", '{"n":1}', '{"n":1}'),
        ("remove: {prefixes: [debug_]}", '{"DEBUG_a":1,"a":[[{"debug_b":2}]]}', '{"a":[[{}]]}'),
        ("remove: {suffixes: [_raw], contains: [mail]}", '{"a_raw":1,"eMails":2,"raw":3}', '{"raw":3}'),
        ("remove: {prefixes: [x]}, nested: false", '{"x":1,"a":{"x":2}}', '{"a":{"x":2}}'),
        ("remove: {regexes: ['employee(-|_)?.*']}", EMPLOYEES, '{"former_employeeID":4,"EmployeeID":5}'),
        (r"remove: {regexes: ['\Qa.b\E\p{Digit}++']}", '{"a.b12":1,"aXb1":2}', '{"aXb1":2}'),
        ("keep: {names: [site.city]}", '{"id":1,"site":{"city":"Lyon","zip":2}}', '{"site":{"city":"Lyon"}}'),
        ("keep: {names: [site.city]}", '{"site":"text that is no object"}', "{}"),
        ("keep: {names: [id]}", '{"id":1,"ID":2,"n":3}', '{"id":1,"ID":2}'),
        ("keep: {prefixes: [x]}", '{"x":{"y":1},"a":{"x":2}}', '{"x":{"y":1}}'),
        ("keep: {prefixes: [x]}, nested: true", '{"a":{"x":2,"y":3},"b":{"y":4}}', '{"a":{"x":2}}'),
    ],
)  # fmt: skip
def test_it_takes_what_is_listed(options, before, after):
    assert step(f"field_remover: {{{options}}}", before) == after


def test_a_pipeline_can_tell_letter_case_apart():
    pipeline = "case_sensitive: true\nsteps: [field_remover: {remove: {names: [pin], prefixes: [x]}}]"
    assert json.loads(result(pipeline, {"pin": 1, "PIN": 2, "X": 3})) == {"PIN": 2, "X": 3}
