"""The dataset checks' workload: for each check, its entries and the same verdict written in plain Spark.

A floor takes the input and the reference, and gives every column and the boolean `failed`. It knows the data, so it
broadcasts whatever is small. Apply the entries with `ref_dfs={"ref": reference}`.
"""

from collections.abc import Callable
from typing import NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

SCHEMA = "id bigint, key string, grp string, amount double, status string, ts timestamp"
_DAY = 86400


def data(spark, rows):
    """A fifth of the rows share one key. Group g0, 2% of the rows, has large amounts, all the more on the last day.

    Day 10 is empty.
    """
    return spark.range(rows).selectExpr(
        "id",
        "CASE WHEN id % 5 = 0 THEN 'hot' WHEN id % 100 = 2 THEN concat('k', id - 1) ELSE concat('k', id) END AS key",
        "concat('g', id % 49) AS grp",
        "double(pmod(hash(id), 100)) * IF(id % 49 = 0, IF(id % 30 = 29, 50, 5), 1) AS amount",
        "element_at(array('new', 'paid', 'paid', 'sent'), int(id % 4) + 1) AS status",
        f"timestamp_seconds(1704067200 + IF(id % 30 = 10, 11, id % 30) * {_DAY} + pmod(hash(id, 1), {_DAY})) AS ts",
    )


def widened(spark, rows):
    """The same rows with 15 columns that no check reads."""
    texts = (f"concat('v', hash(id, {n})) AS text{n}" for n in range(5))
    return data(spark, rows).selectExpr("*", *texts, *(f"hash(id, {n}) AS number{n}" for n in range(10)))


def reference(spark, rows):
    """The same rows, but for 1% that are missing and 1% with another amount, all in group g0."""
    kept = data(spark, rows).where("id % 98 <> 49")
    return kept.withColumn("amount", F.expr("IF(id % 98 = 0, amount + 1, amount)"))


class Case(NamedTuple):
    checks: list[dict]
    floor: Callable[[DataFrame, DataFrame], DataFrame]


def _entry(function, **arguments):
    return {"check": {"function": function, "arguments": arguments}}


def _flag(df, joined, failed):
    return joined.select(*df.columns, F.expr(f"({failed}) IS TRUE").alias("failed"))


def _among(df, failing, *keys):
    """Flags the rows whose keys are those of a row of `failing`, which is small and has each key once."""
    marked = failing.select(*(F.expr(key).alias(f"k{i}") for i, key in enumerate(keys)), F.lit(True).alias("hit"))
    on = " AND ".join(f"{key} = k{i}" for i, key in enumerate(keys)) or "true"
    return _flag(df, df.join(F.broadcast(marked), F.expr(on), "left"), "hit")


def _having(key, breaks):
    return lambda df, ref: _among(df, df.groupBy(key).agg(F.expr(breaks).alias("breaks")).where("breaks"), key)


def _foreign_key(df, ref):
    known = ref.select("key").distinct().withColumn("found", F.lit(True))
    return _flag(df, df.join(known, "key", "left"), "found IS NULL AND key IS NOT NULL")


def _matches_dataset(df, ref):
    own, other = (side.groupBy("grp").agg(F.sum("amount").alias(name)) for side, name in ((df, "a"), (ref, "b")))
    return _among(df, own.join(F.broadcast(other), "grp", "left").where("NOT a <=> b"), "grp")


def _outliers(df, ref):
    median = df.agg(F.percentile_approx("amount", 0.5).alias("m"))
    spread = df.crossJoin(median).selectExpr("max(m) AS m", "percentile_approx(abs(amount - m), 0.5) AS d")
    return _flag(df, df.crossJoin(spread), "abs(amount - m) > 3.5 * d")


def _aggr_outliers(df, ref):
    days = df.groupBy("grp", F.date_trunc("day", "ts").alias("day")).agg(F.avg("amount").alias("v"))
    ranked = days.withColumn("r", F.row_number().over(Window.partitionBy("grp").orderBy(F.desc("day")))).where(
        "r <= 15"
    )
    past = "IF(r > 1, v, NULL)"
    far = f"abs(max(IF(r = 1, v, NULL)) - avg({past})) > 3 * stddev_pop({past})"
    verdict = F.expr(f"count({past}) >= 7 AND stddev_pop({past}) > 0 AND {far}")
    return _among(df, ranked.groupBy("grp").agg(verdict.alias("far")).where("far"), "grp")


def _distribution(distance):
    """The data's distance is 0.25, and either no row fails or all do."""
    gaps = " + ".join(f"abs(count_if(status {test}) / count(status) - {share})" for test, share in _SHARE_TESTS.items())
    return Case(
        [_entry("is_in_distribution", column="status", distribution={"new": 0.5, "paid": 0.25}, distance=distance)],
        lambda df, ref: _among(df, df.selectExpr(f"({gaps}) / 2 AS distance").where(f"distance > {distance}")),
    )


def _fresh(df, ref):
    past = df.where("ts <= now()").groupBy(F.expr("unix_seconds(ts) div 3600").alias("hour")).count().where("count < 2")
    return _flag(
        df, df.join(F.broadcast(past), F.expr("unix_seconds(ts) div 3600 = hour"), "left"), "count < 2 AND ts <= now()"
    )


def _gaps(df, ref):
    day = f"unix_seconds(ts) div {_DAY}"
    days = df.select(F.col("grp").alias("g"), F.expr(day).alias("day")).distinct()
    gaps = days.withColumn("next", F.lead("day").over(Window.partitionBy("g").orderBy("day"))).where("next > day + 1")
    return _flag(df, df.join(F.broadcast(gaps), F.expr(f"grp = g AND {day} = day"), "left"), "next IS NOT NULL")


def _schema(df, ref):
    return _flag(df, df, str(not set(ref.dtypes) <= set(df.dtypes)))


def _compare(df, ref):
    """Rows that share a key are paired in value order, as the check must do since it cannot know that none do."""
    values = ["key", "grp", "amount", "status", "ts"]
    rank = F.row_number().over(Window.partitionBy("id").orderBy(*values))
    theirs = ref.select("id", rank.alias("rank"), F.struct(*values).alias("theirs"))
    return _flag(
        df,
        df.withColumn("rank", rank).join(theirs, ["id", "rank"], "left"),
        f"NOT theirs <=> struct({', '.join(values)})",
    )


_SHARE_TESTS = {"= 'new'": 0.5, "= 'paid'": 0.25, "NOT IN ('new', 'paid')": 0.25}
_TEN = ["count", "sum", "avg", "min", "max", "stddev", "stddev_pop", "variance", "var_pop", "skewness"]
_QUERY = "SELECT grp, avg(amount) > 100 AS condition FROM {{ input_view }} GROUP BY grp"
_BY_GROUP = {"column": "amount", "group_by": ["grp"]}

CASES = {
    "is_unique": Case([_entry("is_unique", columns=["key"])], _having("key", "count(*) > 1")),
    "foreign_key": Case([_entry("foreign_key", columns=["key"], ref_columns=["key"], ref_df_name="ref")], _foreign_key),
    "sql_query": Case([_entry("sql_query", query=_QUERY, merge_columns=["grp"])], _having("grp", "avg(amount) > 100")),
    "is_aggr_not_greater_than": Case(
        [_entry("is_aggr_not_greater_than", column="amount", limit=5000, aggr_type="sum", group_by=["key"])],
        _having("key", "sum(amount) > 5000"),
    ),
    "is_aggr_not_less_than": Case(
        [_entry("is_aggr_not_less_than", column="0 - amount", limit=-100, aggr_type="avg", group_by=["grp"])],
        _having("grp", "avg(0 - amount) < -100"),
    ),
    "is_aggr_equal": Case(
        [_entry("is_aggr_equal", limit=99, aggr_type="max", **_BY_GROUP)], _having("grp", "max(amount) <> 99")
    ),
    "is_aggr_not_equal": Case(
        [_entry("is_aggr_not_equal", limit=4950, aggr_type="max", **_BY_GROUP)], _having("grp", "max(amount) = 4950")
    ),
    "aggr_matches_dataset": Case(
        [_entry("aggr_matches_dataset", ref_df_name="ref", aggr_type="sum", **_BY_GROUP)], _matches_dataset
    ),
    "has_no_outliers": Case([_entry("has_no_outliers", column="amount")], _outliers),
    "has_no_aggr_outliers": Case([_entry("has_no_aggr_outliers", time_column="ts", **_BY_GROUP)], _aggr_outliers),
    "is_in_distribution": _distribution(0.3),
    "is_in_distribution, failing": _distribution(0.1),
    "is_data_fresh_per_time_window": Case(
        [_entry("is_data_fresh_per_time_window", column="ts", window_minutes=60, min_records_per_window=2)], _fresh
    ),
    "has_no_gaps_per_time_window": Case(
        [_entry("has_no_gaps_per_time_window", column="ts", window_minutes=1440, group_by=["grp"])], _gaps
    ),
    "has_valid_schema": Case([_entry("has_valid_schema", expected_schema=SCHEMA)], _schema),
    "compare_datasets": Case(
        [_entry("compare_datasets", columns=["id"], ref_columns=["id"], ref_df_name="ref")], _compare
    ),
    "ten_aggregates": Case(
        [
            _entry("is_aggr_not_greater_than", column="amount", limit=5000, aggr_type=kind, group_by=["key"])
            for kind in _TEN
        ],
        _having("key", " OR ".join(f"{kind}(amount) > 5000" for kind in _TEN)),
    ),
}
