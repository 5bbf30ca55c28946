"""CSV, XML, number formats, quick hashes and a map's entries."""

_LINES = [
    *("1,a,2.5", "1,,", "", " 1, a ,2.5 ", '1,"a,b",1e3', r'1,"a\"b\\c\d",Inf', '1,"a""b",NaN', '1,"",'),
    *(r"1,C:\temp,x", '1,a"b,2', '1,"a" ,2', '1, "a",2', '1,"a', '1,"a"b,2', "1,a,2,4", "+1;b;3", "1,NA,NA"),
    *('"1","a\nb","2"', "1,a\n2,b", "1,'a,b',2", "2024-03-01,true,1,000", "2024-03-01 10:00:00,TRUE,1.50"),
]
_DOCUMENTS = [
    '<a id="7"><b>1</b><b> 2.5 </b><c k="v">x<d>y</d>z</c></a>',
    "<a><b/><c></c></a>",
    '<?xml version="1.0" encoding="ISO-8859-1"?><a><b>é&amp;&#65;</b><!-- n --><c><![CDATA[<x>]]></c></a>',
    '<a xmlns="u" xmlns:n="v" n:id="3"><b>4</b><n:c>5</n:c></a>',
    "<a>\n  <b>true</b>\n  <c><d>2024-03-01</d></c>\n</a>",
    *("<a>7</a>", "<a><b>1</b>", "", "plain"),
]
_AMOUNTS = ["454", "0454", "1,234.5", "$12.50", "-12", "12-", "+7", "<12>", " 12 ", ".5", "12.", "", "1.234"]

FIELDS = {
    "line": ("csv", "string", _LINES),
    "doc": ("xml", "string", _DOCUMENTS),
    "amount": ("amount", "string", _AMOUNTS),
}

_PATHS = "a/b a/c //b/text() /a/@id a/b[2] //d a/c/@k sum(a/b) count(//*) a/c/text() . b a/b=1 name(*)"
_FORMATS = """
    999 0000 9,999.99 $99.00 S99 99S MI99 99MI 99PR .99 99. 0G000D0 S$999,999.999 999.99PR 9,9 00,000MI 99$"""
_CSV_OPTIONS = [
    *("", "", "", ", map('sep', ';')", """, map('escape', '"')""", ", map('nullValue', 'NA')"),
    *(", map('ignoreLeadingWhiteSpace', 'true')", ", map('ignoreTrailingWhiteSpace', 'true')"),
    """, map('quote', "'")""",
]

RULES = {
    "path": [f"'{path}'" for path in _PATHS.split()],
    "number_format": [f"'{layout}'" for layout in _FORMATS.split()],
    "quantity": ["0", "7", "-12", "1234.5", "0.5", "-0.25", "12.50", "454L", "78.12D", "1234567"],
    "csv_options": _CSV_OPTIONS,
    "csv_schema": [
        *("'a INT, b STRING, c DOUBLE'", "'a STRING, b STRING, c STRING, _corrupt_record STRING'"),
        *("'a DATE, b BOOLEAN, c DECIMAL(5, 1)'", "'a TIMESTAMP, b STRING'"),
    ],
    "xml_schema": [
        *(
            "'_id INT, b ARRAY<DOUBLE>, c STRING'",
            "'b STRING, c STRUCT<_k: STRING, _VALUE: STRING, d: DATE>'",
        ),
        *("'b BOOLEAN, c MAP<STRING, STRING>'", "'_VALUE INT, b ARRAY<STRING>, `n:c` INT, `_n:id` INT'"),
    ],
    "anything": [
        *("{int}", "{str}", "{double}", "{bool}", "{ints}", "{strs}", "{items}", "int({small})", "1.50"),
        *("float({double})", "DATE '2024-03-01'", "TIMESTAMP '2024-03-01 10:00:00.5'", "binary({str})"),
        *("-12345678901234567890.12", "INTERVAL 3 DAYS", "INTERVAL 3 MONTHS"),
    ],
    "entries": ["map('a', {int}, 'b', {int})", "map({str}, {int})"],
    "reading": [
        "from_csv({csv}, {csv_schema}{csv_options})",
        "from_csv({csv}, {csv_schema}{csv_options})",
        "from_csv({csv}, {csv_schema}, map('mode', 'FAILFAST'))",
        "to_csv(struct({anything}, {csv}, {anything}){csv_options})",
        "from_xml({xml}, {xml_schema})",
        "from_xml({xml}, {xml_schema})",
        "to_xml(named_struct('_id', {str}, 'a', {anything}, 'b', named_struct('c', {anything})))",
        *("xpath({xml}, {path})", "xpath_string({xml}, {path})", "xpath_boolean({xml}, {path})"),
        *("xpath_double({xml}, {path})", "xpath_int({xml}, {path})"),
        *("to_number({amount}, {number_format})", "try_to_number({amount}, {number_format})"),
        *("to_char({quantity}, {number_format})", "to_char({quantity}, {number_format})"),
        *("hash({anything}, {anything})", "xxhash64({anything}, {anything})"),
        *("map_from_entries(map_entries({entries}))", "map_filter({entries}, (k, v) -> {bool v=int})"),
        *("transform_keys({entries}, (k, v) -> {str k=str})", "transform_values({entries}, (k, v) -> v + 1)"),
        "map_zip_with({entries}, {entries}, (k, p, q) -> coalesce(p, q))",
        *("array_insert({ints}, int({small}), {int})", "arrays_zip({ints}, {strs})"),
        *("jaro_winkler_similarity({str}, {str})", "sentences({str})", "quote({str})"),
        *("to_base32({str})", "from_base32({str})", "try_to_binary({str}, 'base64')", "to_binary({str})"),
        *("cot({double})", "csc({double})", "asinh({double})", "acosh({double})", "atanh({double})"),
    ],
}
