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
    "Variants": "parse_json try_parse_json *variant*",
    "Sketches": "bitmap_* hll_* kll_* theta_* tuple_*",
    "Geometry and vectors": "st_* vector_*",
    "Collations": "collate collation",
    "The type TIME": """
        current_time localtime make_time time time_diff time_from_* time_to_* time_trunc to_time
        try_to_time""",
    "Nanoseconds": "timestamp_nanos unix_nanos",
    "Avro and Protobuf in a field": "from_avro from_protobuf schema_of_avro to_avro to_protobuf",
    "The session and the JVM": """
        current_catalog current_database current_schema current_user input_file_* java_method
        monotonically_increasing_id reflect session_user spark_partition_id try_reflect user version""",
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
