"""Dates, timestamps, zones, patterns and intervals."""


def _quoted(*texts: str) -> list[str]:
    return [f'"{text}"' for text in texts]


_DATES = [
    *("2020-01-31", "2024-02-29", "2021-01-03", "2022-3-9", "2023-10-15", "2019-12-30", "1969-12-31"),
    *("2023-03-26", "2018-11-04", "1582-10-10", "0001-01-01", "9999-12-31", "2021", "2021-7", " 2020-04-08 "),
    *("2020-04-08T21:08", "+12345-06-07", "-0044-03-15", "2023-02-29"),
]
_TIMES = [
    *(
        "2020-04-08T21:08:24.915Z",
        "2021-01-03T00:00:00+02:00",
        "2016-1-5 7:3:9",
        "2019-07-04",
        "2024-02-29 12",
    ),
    *("2023-03-26T01:30:00Z", "2023-03-26 02:30:00", "2023-10-29 02:30:00", "2023-10-29T01:30:00Z"),
    *(
        "2025-11-02 01:30:00",
        "2025-03-09 02:30:00",
        "1969-12-31 23:59:59.999999",
        "2000-01-31 23:59:59.1234567",
    ),
    *("2022-06-30 12:00:00 America/New_York", "2022-06-30 12:00:00-0330", "1800-01-01 00:00:00"),
    *("12020-07-01 12:00:00", "0000-02-29 05:06:07", "2020-04-08 21:08Z"),
]
_ZONES = [
    *(
        "UTC",
        "Europe/Paris",
        "Asia/Kolkata",
        "America/Los_Angeles",
        "America/Sao_Paulo",
        "Australia/Lord_Howe",
    ),
    *(
        "Europe/Dublin",
        "Pacific/Apia",
        "+02:00",
        "-3:30",
        "GMT+1",
        "UTC-08:00",
        "Z",
        "PST",
        "EST",
        "Etc/GMT+5",
    ),
    "europe/paris",
]
_PATTERNS = _quoted(
    *(
        "yyyy-MM-dd",
        "yyyy-MM-dd HH:mm:ss",
        "dd/MM/yyyy",
        "M/d/yy",
        "yyyyMMdd",
        "yyyyMMddHHmmss",
        "yMd",
        "HHmm",
    ),
    *("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]", "yyyy-MM-dd[ HH:mm[:ss]]"),
    *("d MMM yyyy h:mm a", "MMMM d, y", "yyyy-DDD", "yyyy-MM", "y-M-d H:m:s", "yyyyMMddHHmmssSSS"),
)

FIELDS = {
    "d": ("date_text", "string", _DATES),
    "f": ("date_text", "string", _DATES),
    "ts": ("time_text", "string", _TIMES),
    "us": ("time_text", "string", _TIMES),
    "tz": ("zone", "string", _ZONES),
    "ms": ("millis", "bigint", [-1, 0, 1586380104915, 1679794200000, 1762072200000, 253402300800000]),
    "written": (
        "written",
        "string",
        [
            *(
                "2020-04-08",
                "2020-04-08 21:08:24",
                "08/04/2020",
                "31/04/2020",
                "4/8/20",
                "20200408",
                "2020-100",
            ),
            *("20200408210824", "2020-04-08T21:08:24.9+02:00", "2020-04-08T21:08:24Z", "8 APR 2020 12:08 am"),
            *("April 8, 2020", "2020-4-8 1:2:3", "2400", "2020-04", "2020-04-08 ", "+12020-04-08"),
        ],
    ),
}

RULES = {
    "time_pattern": [
        *_PATTERNS,
        "concat({piece}, {gap}, {piece})",
        "concat({piece}, {gap}, {piece}, {gap}, {piece})",
    ],
    "piece": _quoted(
        *(
            "G",
            "GGGG",
            "y",
            "yy",
            "yyy",
            "yyyy",
            "yyyyy",
            "M",
            "MM",
            "MMM",
            "MMMM",
            "L",
            "LLL",
            "d",
            "dd",
            "D",
        ),
        *("DD", "DDD", "E", "EEEE", "F", "Q", "QQ", "QQQ", "qqqq", "a", "H", "HH", "h", "hh", "K", "kk", "m"),
        *("mm", "s", "ss", "S", "SSS", "SSSSSSSSS", "VV", "O", "OOOO", "X", "XX", "XXX", "XXXXX", "x", "xxx"),
        *("xxxx", "Z", "ZZZZ", "ZZZZZ", "g", "[HH]", "'at'", "YYYY"),
    ),
    "gap": _quoted(" ", "-", ":", "", "/"),
    "unit": [
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "DAY",
        "HOUR",
        "minute",
        "SECOND",
        "MILLISECOND",
        "MICROSECOND",
    ],
    "time_part": [
        *(
            "YEAR",
            "YEAROFWEEK",
            "qtr",
            "MONTH",
            "WEEK",
            "DAY",
            "DOW",
            "DOW_ISO",
            "DOY",
            "HOUR",
            "min",
            "SECOND",
        ),
    ],
    "level": _quoted(
        "year", "YY", "quarter", "MM", "mon", "week", "DD", "day", "hour", "minute", "second", "x"
    ),
    "weekday": _quoted("Mon", "tu", "WEDNESDAY", "Thu", "fr", "Sat", "sunday"),
    "amount": ["1", "-1", "12", "25", "400", "{small}", "int({small})"],
    "interval": [
        *("INTERVAL 90 MINUTES", "INTERVAL '1' DAY", "INTERVAL -36 HOURS", "INTERVAL 2 WEEKS"),
        *("INTERVAL '1 day 2 hours'", "INTERVAL '1 02:03:04.5' DAY TO SECOND", "INTERVAL 1.5 SECONDS"),
        *("({ts} - {ts})", "({date} - {date})", "({ts} - {date})", "({interval} + {interval})"),
        *("({interval} * {small})", "({double} * {interval})", "({interval} / {decimal})", "(- {interval})"),
    ],
    "months": [
        *("INTERVAL 1 MONTH", "INTERVAL -1 YEAR", "INTERVAL '1-2' YEAR TO MONTH"),
        *("({months} * {small})", "({months} / {small})", "({months} - {months})"),
    ],
    "day": ["{date}", "{date_text}", "{date_text}", "{time_text}", "{ts}"],
    "time": ["{ts}", "{time_text}", "{time_text}", "{date}", "{ntz}"],
    "ntz": ["cast({time_text} AS timestamp_ntz)", "cast({ts} AS timestamp_ntz)", "({ntz} + {interval})"],
    "date": [
        *("DATE '2020-02-29'", "date({date_text})", "date({date_text})", "date({date_text})", "date({ts})"),
        *(
            "try_cast({time_text} AS date)",
            "to_date({day})",
            "try_to_date({str})",
            "to_date({written}, {time_pattern})",
        ),
        *("try_to_date({written}, {time_pattern})", "date_add({day}, {amount})", "date_sub({day}, {amount})"),
        *(
            "dateadd({day}, {amount})",
            "add_months({day}, {amount})",
            "last_day({day})",
            "trunc({day}, {level})",
        ),
        *("next_day({day}, {weekday})", "make_date({int}, {small}, {amount})", "date_from_unix_date({int})"),
        *("({date} + {amount})", "({date} - {amount})", "({date} + {months})", "({date} - INTERVAL 3 DAYS)"),
        *("coalesce({date}, {date_text})", "try_add({date}, {months})"),
    ],
    "ts": [
        "transform(array({time_pattern}), p -> try_to_timestamp(date_format({time}, p), p))[0]",
        *("TIMESTAMP '2020-04-08 21:08:24.915'", "timestamp({time_text})", "timestamp({time_text})"),
        *("timestamp({time_text})", "timestamp({int})", "timestamp({double})", "timestamp({decimal})"),
        *("to_timestamp({time})", "try_to_timestamp({time_text})", "try_to_timestamp({double})"),
        *("to_timestamp({written}, {time_pattern})", "try_to_timestamp({written}, {time_pattern})"),
        *("timestamp_millis({millis})", "timestamp_micros({int})", "timestamp_seconds({int})"),
        *("timestamp_seconds({double})", "timestamp_seconds({decimal})", "date_trunc({level}, {time})"),
        *("from_utc_timestamp({time}, {zone})", "to_utc_timestamp({time}, {zone})"),
        *("make_timestamp(2023, 3, 26, {small}, {amount}, {decimal})", "make_timestamp({date})"),
        *(
            "make_timestamp({int}, 10, 29, {small}, 30, {double}, {zone})",
            "timestampadd({unit}, {amount}, {time})",
        ),
        *(
            "dateadd({unit}, {int}, {time})",
            "({ts} + {interval})",
            "({ts} - {interval})",
            "({months} + {ts})",
        ),
        *(
            "({date} + {interval})",
            "({ts} - {months})",
            "greatest({ts}, {date})",
            "try_subtract({ts}, {interval})",
        ),
    ],
    "int": [
        *(
            "year({day})",
            "quarter({day})",
            "month({day})",
            "day({day})",
            "dayofmonth({day})",
            "dayofweek({day})",
        ),
        *("weekday({day})", "dayofyear({day})", "weekofyear({day})", "hour({time})", "minute({time})"),
        *(
            "second({time})",
            "extract({time_part} FROM {time})",
            "date_part('{time_part}', {time})",
            "bigint({ts})",
        ),
        *("extract({time_part} FROM {interval})", "extract(MONTH FROM {months})", "bigint({interval})"),
        *(
            "datediff({day}, {day})",
            "date_diff({unit}, {time}, {time})",
            "timestampdiff({unit}, {time}, {time})",
        ),
        *("unix_date({date})", "unix_seconds({ts})", "unix_millis({ts})", "unix_micros({ts})"),
        *("unix_timestamp({time})", "unix_timestamp({written}, {time_pattern})", "to_unix_timestamp({ts})"),
    ],
    "double": ["months_between({time}, {time})", "months_between({time}, {time}, {bool})", "double({ts})"],
    "bool": ["({ts} > {time})", "({date} <= {day})", "({interval} > {interval})"],
    "str": [
        *("string({date})", "string({ts})", "string({ntz})", "string({interval})", "string({months})"),
        *(
            "date_format({time}, {time_pattern})",
            "from_unixtime({int})",
            "from_unixtime({millis} / 1000, {time_pattern})",
        ),
        *("dayname({day})", "monthname({day})", "({time_text} + {interval})"),
    ],
}
