"""Strings, regular expressions, hashes, JSON and URLs."""

_TEXTS = [
    *("", " ", "  padded  ", "AbC-123-xyZ", "Zoë Müller", "a.b.c.d", "aaa", "abab", "東京 tokyo", "a,b,,c"),
    *("jane.doe@example.com", "4111111111111111", "line one\nline two\n", "tab\there\r\n", "ǆ ßeta İ ΟΔΟΣ"),
    *("a😀b😀", "100%", 'say "hi" \\ bye', "o'neil mc-DONALD", "-12.50", "e\u0301cole ٣", "YWJj", "$1.00"),
]
_DOCUMENTS = [
    '{"a": 1, "b": {"c": "x", "d": [1, 2]}, "l": [1.50, 2e3, null], "s": "é\\n\\"😀"}',
    '{"a": "1", "b": null, "l": [{"c": 1}, {"c": "y"}, {"d": 2}], "s": "2024-03-01T10:20:30.456+01:00"}',
    '{"a": 2.5, "a": 3, "b": {"c": {"e": true}}, "l": [[1, 2], [3, [4]], []], "s": "2024-03-01"}',
    '{"a": 12345678901, "b": [], "l": ["p", "q"], "s": "01/03/2024", "x y": 0.10} trailing',
    '{"a": 300, "b": {"c": 5, "d": ["x"]}, "l": [{"c": [1, 2]}, {"c": [3]}], "s": "YWJj"}',
    '[{"a": 1, "s": "x"}, {"a": 2}, null]',
    *("[1, 2, 3]", '["a"]', "[[1], [2, 3]]", "[]", "{}", "null", '"text"', "12.0", "true", "", " ", "nope"),
    *("{'a': 1, 's': 'it\\'s \"so\"'}", '{"a": NaN}', '{"a": -0, "s": 1e400}', '{"a": 1', '{"a": 007}'),
    *("{a: 1}", '{"a": /* one */ 1}', '{"s": "raw\ttab"}', '{"s": "\\q"}', '{"s": "\\ud83d"}', '{"A": 1}'),
]
_URLS = [
    "https://user:pw@www.example.com:8080/a/b.html?x=1&y=a%20b&z=#top",
    *(
        "http://example.com",
        "http://example.com/?",
        "http://example.com./#",
        "//example.com/p?y=2",
        "/p/q?x=9",
    ),
    *(
        "file:///etc/app.conf",
        "mailto:jo@example.com?x=1#f",
        "http://[::1]:80/",
        "http://[zz]/",
        "p/q:r",
        "?x=1",
    ),
    *(
        "http://192.0.2.1/",
        "http://192.0.2.256/",
        "http://a_b.example/",
        "http://example.com:port/",
        "a:",
        ":a",
    ),
    *(
        "http://münchen.example/ü?x=é",
        "http://example.com/a b",
        "http://example.com/%zz",
        "http://",
        "",
        "1a:b",
    ),
    *(
        "http://example.com/?x=[1]",
        "http://example.com/[1]",
        "http://a@b@example.com/",
        "http://example.1/#a#b",
    ),
    *(
        "http://example.com:/",
        "http://example.com:99999999999/",
        "http://-a.example/",
        "http://7/",
        "http://?x=1",
    ),
]

FIELDS = {
    "s": ("str", "string", _TEXTS),
    "u": ("str", "string", _TEXTS),
    "t": ("snippet", "string", [",", "-", "a", "o", "ë", "", "ab", "aa", ".", " ", "😀"]),
    "doc": ("json", "string", _DOCUMENTS),
    "url": ("url", "string", _URLS),
    "escaped": (
        "escaped",
        "string",
        ["a+b%20c", "%C3%A9%e6%9d%b1", "%", "%4", "%zz", "%ff%c3", "%F0%9F%98", "é"],
    ),
}


def _quoted(texts: str, separator: str | None = None) -> list[str]:
    return [f"r'{text}'" for text in texts.split(separator)]


def _calls(arguments: str, names: str) -> list[str]:
    return [f"{name}({arguments})" for name in names.split()]


RULES = {
    "snippet": ["'a'", "''", "'.'", "'xy'", "' '", "left({str}, {small})"],
    "place": ["0", "1", "2", "3", "5", "8", "20", "-1", "-2", "-4", "-20", "'2'", "2.7", "null"],
    "extreme": ["2147483647", "-2147483648", "1", "3", "-3"],
    "regex": [
        *_quoted(r"(\d+) (\w+)\W(\w+) [,.;] \s+ (a)|(b) ^(.) (.)$ (?i)(ABC|zoë) (?iu)(MÜ) (\p{L}+) x* . |"),
        *_quoted(r"\P{Alpha} (a*?)(b|$) \b(\w) (?<first>[a-z&&[^aeiou]])(.) \Q.\E (?m)^(l.*)$ (?s)(e.)l"),
        *_quoted(r"(?<=-)(\d) (?=a) (a++)(b?) (.)\1 ( [a- ([^@]+)@(.*) (\d{4})(?=\d) \R (?U)(\w+) (?x)(a)#b"),
        "''",
    ],
    "replacement": [*_quoted(r"# $0$0 <$1> $2$1 \$1 $ $10 \\ a\b"), "''", "concat('$', '{first}')"],
    "mask": ["'*'", "'é'", "null", "'Q'"],
    "charset": _quoted("UTF-8 utf-16 UTF-16BE UTF-16LE UTF-32 US-ASCII ISO-8859-1 latin1"),
    "any_format": _quoted("%s|%10s|%-8s;|%.3s|%S|%b|%5.2B|%s%n%%|%1$s %<s|%2$s|%d|%f|%q|%05s|%c|%-s", "|"),
    "integer_format": _quoted("%d|%05d|%,d|%+d|% d|%(d|%-6d;|%,012d|%x|%#X|%#010x|%o|%#o|%.2d|%(08d", "|"),
    "double_format": _quoted(
        "%f|%.2f|%.0f|%#.0f|%,.3f|%010.1f|%+.1f|%(.2f|%e|%.2E|%.0e|%g|%.3g|%,.10g|%.20f", "|"
    ),
    "number_format": [
        *_quoted("#,##0.00 #.## 0 000.0 .## #. $#,###.## 0.0% #,##,### 0.00;(0.00) 0.00E0 ##0.#E00 00.##E0"),
        *_quoted("#‰ ¤0.00 0.# # x 0#.0 #.#0 #,# #, 0.0.0 -0 0; .00E0 #E0"),
        *("''", "'0.0 kg'", "\"'#'0 o''clock\""),
    ],
    "url_part": _quoted("HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host"),
    "json_path": [
        *_quoted(
            "$ $.a $.b $.b.c $.b.d[1] $.l $.l[0] $.l[2] $.l[*] $.l[*].c $.l[*][*] $.l[1][*] $.l[*][0] $.s"
        ),
        *_quoted("$[0] $[*] $[*].a $[*].s $[*][*] $.l[*].c[*] $.* $..a a $.A $[-1] $.l[ $."),
        *(
            "\"$['a']\"",
            "\"$['x y']\"",
            "'$.x y'",
            "'$. a'",
            "' $.a'",
            "'$.l[ 0]'",
            "'$[0] '",
            "\"$['b'].c\"",
        ),
    ],
    "json_schema": [
        *(
            f"'a {kind}, s STRING'"
            for kind in ("INT", "BIGINT", "TINYINT", "DOUBLE", "FLOAT", "DECIMAL(5,1)")
        ),
        *(
            f"'a {kind}, s {kind}'"
            for kind in ("STRING", "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMP_NTZ", "BINARY")
        ),
        *_quoted("b STRUCT<c: STRING, d: ARRAY<INT>>|l ARRAY<DOUBLE>, a INT|l ARRAY<STRUCT<c: INT>>", "|"),
        *_quoted(
            "b MAP<STRING, STRING>|ARRAY<INT>|ARRAY<STRING>|ARRAY<STRUCT<a: INT>>|ARRAY<ARRAY<INT>>", "|"
        ),
        *_quoted("STRUCT<l: STRING>|a INT, _corrupt_record STRING|b MAP<STRING, INT>, s STRING", "|"),
    ],
    "reading_option": [
        *(f"'allow{name}', 'true'" for name in ("Comments", "UnquotedFieldNames", "NumericLeadingZeros")),
        *(f"'allow{name}', 'true'" for name in ("UnquotedControlChars", "BackslashEscapingAnyCharacter")),
        *("'allowSingleQuotes', 'false'", "'allowNonNumericNumbers', 'false'", "'mode', 'FAILFAST'"),
        *("'dateFormat', 'dd/MM/yyyy'", "'timestampFormat', 'dd/MM/yyyy'", "'timeZone', 'Asia/Tokyo'"),
    ],
    "writing_option": [
        *(
            "'pretty', 'true'",
            "'sortKeys', 'true'",
            "'ignoreNullFields', 'false'",
            "'timeZone', 'Asia/Tokyo'",
        ),
        *("'dateFormat', 'dd/MM/yyyy'", "'timestampFormat', 'yyyy-MM-dd HH:mm'"),
    ],
    "leaf": [
        "{str}",
        "{int}",
        "{double}",
        "{decimal}",
        "{bool}",
        "{date}",
        "{ts}",
        "float({double})",
        "null",
    ],
    "tree": [
        "named_struct('z', {leaf}, 'a', {leaf})",
        "named_struct('k', {tree}, 'b', {binary}, 'e', array())",
        "array({leaf}, null)",
        "array({tree})",
        "map('z', {leaf})",
        "map('k', {tree})",
    ],
    "key": ["'0123456789abcdef'", "'0123456789abcdef01234567'", "repeat('k', 32)", "'short'"],
    "binary": [
        "x''",
        "x'00ff10'",
        "x'616263'",
        "binary({str})",
        "encode({str}, {charset})",
        "unbase64({str})",
        "concat({binary}, {binary})",
        "substr({binary}, {place}, {place})",
        "left({binary}, {place})",
        "reverse({binary})",
        "overlay({binary}, {binary}, {place})",
        *_calls("{binary}, {place}", "lpad rpad"),
        *_calls("{binary}, {place}, {binary}", "lpad rpad"),
        "hmac({str}, {str})",
        "hmac({key}, {binary}, elt({small}, 'SHA-1', 'md5', 'SHA512', 'sha-224'))",
        "aes_encrypt({str}, {key}, 'ECB')",
        "aes_encrypt({str}, {key}, 'cbc', 'PKCS', repeat('i', 16))",
        "aes_encrypt({str}, {key}, 'GCM', 'NONE', repeat('i', 12), {snippet})",
        "aes_decrypt(aes_encrypt({str}, {key}, 'CBC'), {key}, 'CBC')",
        "aes_decrypt(aes_encrypt({str}, {key}), {key}, 'GCM', 'DEFAULT', {snippet})",
    ],
    "str": [
        "'a'",
        "''",
        "'Spark SQL'",
        *_calls("{str}", "upper lower initcap trim ltrim rtrim btrim reverse soundex mask base64 url_encode"),
        *_calls("{str}", "md5 sha1"),
        *_calls("{leaf}", "upper reverse trim initcap soundex url_encode"),
        *_calls("{escaped}", "url_decode try_url_decode"),
        *_calls("{str}, {place}", "left right substr repeat lpad rpad"),
        *_calls("{str}, {place}, {snippet}", "lpad rpad"),
        *_calls("{str}, {snippet}, {place}", "substring_index split_part overlay"),
        *_calls("{str}, {snippet}", "btrim replace"),
        *_calls("{str}, {snippet}, {snippet}", "replace translate"),
        *_calls("{url}, {url_part}", "parse_url try_parse_url"),
        *(f"trim({side} {{snippet}} FROM {{str}})" for side in ("BOTH", "LEADING", "TRAILING")),
        "try_parse_url({url}, 'QUERY', elt({small}, 'x', 'y', 'z'))",
        "substring({str}, {place}, {place})",
        "substring({str} FROM {extreme} FOR {extreme})",
        "substr({leaf}, {small}, {int})",
        "overlay({str} PLACING {snippet} FROM {place} FOR {place})",
        "overlay({str}, {snippet}, {extreme}, {extreme})",
        "concat({str}, {str})",
        "concat({leaf}, {leaf}, {snippet})",
        "concat_ws({snippet}, {leaf}, {strs}, {str})",
        "concat_ws({snippet}, {ints})",
        "elt({small}, {str}, {leaf})",
        "decode({small}, 1, {str}, {small}, {str})",
        "decode({str}, 'aaa', {str}, null, 'none', {str})",
        "decode(encode({str}, {charset}), {charset})",
        "base64(repeat({str}, 9))",
        "chr({int})",
        "space({place})",
        "mask({str}, {mask}, {mask}, {mask}, {mask})",
        "sha2({str}, elt({small}, '224', '256', '384', '512', '0'))",
        "format_string({any_format}, {leaf})",
        "printf({integer_format}, {int})",
        "format_string({integer_format}, int({small}))",
        "format_string({double_format}, {double})",
        *(f"format_number({{{kind}}}, int({{small}}))" for kind in ("int", "double", "decimal")),
        *(f"format_number({{{kind}}}, {{number_format}})" for kind in ("int", "double", "decimal")),
        "regexp_extract({str}, {regex})",
        "regexp_extract({str}, {regex}, {small})",
        "regexp_substr({str}, {regex})",
        "regexp_replace({str}, {regex}, {replacement})",
        "regexp_replace({str}, {regex}, {snippet}, {place})",
        "get_json_object({json}, {json_path})",
        "to_json({tree})",
        "to_json({tree}, map({writing_option}))",
        "to_json(from_json({json}, {json_schema}))",
        "to_json(from_json({json}, {json_schema}, map({reading_option})))",
    ],
    "int": [
        *_calls("{str}", "length octet_length bit_length ascii crc32"),
        *_calls("{leaf}", "char_length ascii"),
        *_calls("{binary}", "length bit_length crc32"),
        "instr({str}, {snippet})",
        "instr({str}, {snippet}, {place}, {small})",
        "locate({snippet}, {str}, {place})",
        "position({snippet} IN {str})",
        "find_in_set({snippet}, {str})",
        "levenshtein({str}, {str})",
        "levenshtein({str}, {str}, {place})",
        "regexp_count({str}, {regex})",
        "regexp_instr({str}, {regex})",
        "json_array_length({json})",
    ],
    "bool": [
        *_calls("{str}, {snippet}", "contains startswith endswith"),
        *_calls("{binary}, {binary}", "contains startswith endswith"),
        "({str} RLIKE {regex})",
        "regexp_like({leaf}, {snippet})",
        "luhn_check({str})",
        "luhn_check({int})",
    ],
    "strs": [
        "split({str}, {regex})",
        "split({str}, {snippet}, {place})",
        "regexp_extract_all({str}, {regex}, {small})",
        "json_object_keys({json})",
        "concat({strs}, {strs})",
        "reverse({strs})",
    ],
}
