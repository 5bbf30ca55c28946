"""Spark's functions that Tailrace lacks, so that a call to one is not taken for a misspelling."""

from fnmatch import fnmatchcase

# An expression gives one value for one record, and these do not.
NOT_SCALAR = {
    "an aggregate function": """
        approx_count_distinct approx_top_k* array_agg bit_and bit_or bit_xor collect_list corr
        count_min_sketch covar_* grouping grouping_id histogram_numeric kurtosis listagg median mode
        percentile percentile_cont percentile_disc regr_* skewness string_agg try_avg try_sum *_agg""",
    "a window function": """
        cume_dist dense_rank lag lead nth_value ntile percent_rank rank row_number session_window window
        window_time""",
    "a generator": "explode* inline inline_outer json_tuple posexplode* stack",
}

NOT_BUILT = {
    "Math": "acosh asinh atanh cot csc sec uniform vector_*",
    "Strings": """
        collate collation from_base32 is_valid_utf8 jaro_winkler_similarity make_valid_utf8 quote randstr
        sentences to_base32 to_binary to_char to_number to_varchar try_to_binary try_to_number
        try_validate_utf8 validate_utf8""",
    "Dates and times": """
        convert_timezone curdate current_time current_timezone datepart localtime localtimestamp
        make_*interval make_time make_timestamp_* time time_* timestamp_nanos to_time to_timestamp_*
        try_make_* try_to_time unix_nanos""",
    "Arrays and maps": """
        array_insert arrays_zip map_entries map_filter map_from_entries map_zip_with shuffle transform_keys
        transform_values""",
    "Hashes and sketches": "bitmap_* hash hll_* kll_* theta_* try_aes_decrypt tuple_* xxhash64",
    "Other formats": """
        from_avro from_csv from_protobuf from_xml parse_json schema_of_* st_* to_avro to_csv to_protobuf
        to_xml try_parse_json *variant* xpath*""",
    "The session and the JVM": """
        current_catalog current_database current_schema current_user input_file_* java_method
        monotonically_increasing_id reflect session_user spark_partition_id try_reflect typeof user
        version""",
}


def refusal(name: str) -> str | None:
    """Why a function of Spark's cannot be used. None if Spark has no such function either."""
    for kind, patterns in NOT_SCALAR.items():
        if _listed(name, patterns):
            return f"'{name}' is {kind}, which is not supported"
    if any(_listed(name, patterns) for patterns in NOT_BUILT.values()):
        return f"Spark's function '{name}' is not supported"
    return None


def _listed(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())
