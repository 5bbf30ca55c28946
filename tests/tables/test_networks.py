"""Lookups by IP address: in a table of networks, and in a MaxMind database."""

import json

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from tests.formats.avro.support import Run, record
from tests.offline import mistakes, step
from worker.records.paths import FieldPath
from worker.tables.file import FileSource
from worker.tables.layout import Layout, TableError

NETWORKS = "cidr,name\n0.0.0.0/0,any\n192.0.2.0/24,wide\n192.0.2.7,host\n192.0.2.130/25,narrow\n2001:db8::/32,six\n::ffff:198.51.100.0/120,mapped\n"
FRANCE = {"country": {"iso_code": "FR", "geoname_id": 3017382}, "location": {"latitude": 45.75}}


def looked_up(options, address):
    return json.loads(step(f"lookup: {{{options}, match: ip, into: row}}", {"ip": address})).get("row")


@pytest.mark.parametrize(
    ("address", "name"),
    [
        *[("192.0.2.1", "wide"), ("192.0.2.7", "host"), ("192.0.2.128", "narrow"), ("203.0.113.1", "any")],
        *[("::ffff:192.0.2.7", "host"), ("198.51.100.9", "mapped"), ("2001:DB8:0::1", "six")],
        *[(other, None) for other in ("2001:db9::1", "::1", "192.0.2", "192.0.2.7\0", "CANARY", "", 7, None)],
    ],
)
def test_an_address_finds_the_longest_prefix(tmp_path, address, name):
    (file := tmp_path / "networks.csv").write_text(NETWORKS)
    assert looked_up(f"file: {file}, by: cidr, match_as: network, fields: name", address) == (
        name and {"name": name}
    )


@pytest.mark.parametrize(
    ("line", "problem"), [("CANARY,x", ":8: the key is not a network"), ("192.0.2.7/32,x", "line 4")]
)
def test_a_bad_network_is_refused_with_its_line(line, problem):
    text = "steps: [lookup: {file: n.csv, by: cidr, match_as: network, match: ip, into: row}]"
    [mistake] = mistakes(text, files={"n.csv": f"{NETWORKS}{line}\n".encode()})
    assert problem in mistake
    assert "CANARY" not in mistake


def write_database(file, row, ip_version=6):
    writer = MMDBWriter(ip_version, ipv4_compatible=ip_version == 6)
    writer.insert_network(IPSet(["192.0.2.0/24", "2001:db8::/32"][: 1 + (ip_version == 6)]), row)
    writer.to_db_file(str(file))
    return file


@pytest.mark.parametrize("ip_version", [4, 6])
def test_a_maxmind_database(tmp_path, ip_version):
    file = write_database(tmp_path / "city.mmdb", FRANCE, ip_version)
    assert looked_up(f"file: {file}", "::ffff:192.0.2.1") == FRANCE
    country = {"country": {"iso_code": "FR"}}
    assert [
        looked_up(f"file: {file}, fields: [country.iso_code]", ip)
        for ip in ("192.0.2.1", "2001:db8::1", "203.0.113.1", "x", 7)
    ] == [
        *[country, country if ip_version == 6 else None],
        *[None] * 3,
    ]


def test_a_schema_is_derived_from_a_maxmind_database(tmp_path):
    file = write_database(tmp_path / "city.mmdb", FRANCE)
    run = Run(record("Click", ip="string"), [{"lookup": {"file": str(file), "match": "ip", "into": "geo"}}])
    assert run.value({"ip": "192.0.2.1"})["geo"] == FRANCE


def test_a_citys_names_are_a_map_in_a_schema_unless_one_language_is_named(tmp_path):
    names = {"en": "Lyon", "pt-BR": "Lião", "zh-CN": "里昂"}
    city = {"city": {"names": names}, "subdivisions": [{"iso_code": "ARA", "names": names}]}
    lookup = {"file": str(write_database(tmp_path / "city.mmdb", city)), "match": "ip", "into": "geo"}
    steps = [{"lookup": lookup}, {"field_adder": {"field": "town", "expression": "geo.city.names.en"}}]
    click = {"ip": "192.0.2.1"}
    assert Run(record("Click", ip="string"), steps).value(click) == click | {"geo": city, "town": "Lyon"}
    steps = [{"lookup": lookup | {"fields": ["city.names.en", "city.names.fr", "subdivisions"]}}]
    assert Run(record("Click", ip="string"), steps).value(click)["geo"] == city | {
        "city": {"names": {"en": "Lyon", "fr": None}}
    }


def test_a_row_of_a_maxmind_database_may_be_any_value(tmp_path):
    file = write_database(tmp_path / "kinds.mmdb", "hosting")
    assert looked_up(f"file: {file}", "192.0.2.1") == "hosting"
    run = Run(record("Click", ip="string"), [{"lookup": {"file": str(file), "match": "ip", "into": "kind"}}])
    assert run.value({"ip": "192.0.2.1"})["kind"] == "hosting"


def test_a_maxmind_database_may_be_overwritten_while_it_is_in_use(tmp_path):
    file = write_database(tmp_path / "city.mmdb", FRANCE)
    table = FileSource(file, Layout(fields=(FieldPath.parse("country.iso_code"),))).open({})
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(TableError, match="not a whole MaxMind database"):
        table.reload(lambda: None)
    assert table.get_many(["192.0.2.1"]) == {"192.0.2.1": {"country": {"iso_code": "FR"}}}
    write_database(file, {"country": {"iso_code": "NO"}})
    table.reload(lambda: None)()
    assert table.get_many(["192.0.2.1"]) == {"192.0.2.1": {"country": {"iso_code": "NO"}}}
