"""Everything that differs between open-source Spark, Lakeflow and the older `dlt` module."""

from __future__ import annotations

import functools
import inspect
import logging
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession

from dqx_pipelines import spark_internals, sql
from dqx_pipelines.errors import InvalidConfigError
from dqx_pipelines.metrics import counted
from dqx_pipelines.pipeline.family import plain_name
from dqx_pipelines.pipeline.runtime_interface import Query, RunRequest, Runtime, named_function
from dqx_pipelines.pipeline.shield import shielded

if TYPE_CHECKING:
    from databricks.sdk.service.pipelines import UpdateInfo

INBOX_SETTING = "dqx_pipelines.replay_inbox"
_PIPELINE_ID = "pipelines.id"
_UPDATE_ID = "spark.pipelines.updateId"
_EXPECTATION_OPTIONS = ("expect_all", "expect_all_or_drop", "expect_all_or_fail")
_API_TIMEOUT_SECONDS = 10


class OpenSource(Runtime):
    retries_setting = "spark.sql.pipelines.maxFlowRetryAttempts"

    @property
    def request(self) -> RunRequest:
        return RunRequest(*spark_internals.full_refresh_request())

    @property
    def run_key(self) -> object:
        return spark_internals.open_source_graph()

    @property
    def folders(self) -> list[Path]:
        # While definitions load, the working directory is the spec's folder.
        return [Path.cwd()]

    def check_options(self, name: str, options: Mapping[str, Any]) -> None:
        known = inspect.signature(self.module.table).parameters.keys() - {"query_function"}
        if unknown := sorted(options.keys() - known):
            raise InvalidConfigError(
                f"Table {name}: open-source Spark pipelines have no option {', '.join(unknown)}. "
                f"They take {', '.join(sorted(known))}."
            )

    def safe_query(self, query: Query, view_prefix: str, spark_conf: Mapping[str, str] | None) -> Query:
        def declare_view(number: int, source: DataFrame) -> str:
            # Spark refuses a flow whose settings differ from those of a view that it reads.
            self.view(f"{view_prefix}_source_{number}", lambda: source, spark_conf=spark_conf)
            return f"{view_prefix}_source_{number}"

        # This runtime calls a query function once, as it is declared. Doing so first lets us declare views for it.
        df = shielded(spark_internals.call_as_query_function(query), declare_view)
        return lambda: df

    def one_row_per_run(self, name: str, run_id: str, row: Callable[[DataFrame], DataFrame], **options: Any) -> None:
        def ticks() -> DataFrame:
            # Under the triggered execution of pipelines, this source gives one batch per run.
            return SparkSession.active().readStream.format("rate-micro-batch").load(rowsPerBatch=1, numPartitions=1)

        self.streaming_table(name, lambda: row(ticks()), **options)

    def inbox_table(
        self, name: str, rows: Callable[[DataFrame], DataFrame], requests_schema: str, upstream: str, **options: Any
    ) -> None:
        spark = SparkSession.active()
        inbox = inbox_folder(spark, name)
        self.streaming_table(
            name,
            self.safe_query(
                lambda: rows(_requests(inbox, requests_schema)), plain_name(name), options.get("spark_conf")
            ),
            **options,
        )

    def aggregate(self, name: str, view_name: str, query: Query, **options: Any) -> str:
        # Materialized views are recomputed whole here, so storing one would only add a flow.
        self.view(view_name, query)
        return view_name

    def running_counts(
        self, name: str, rows: Callable[[Callable[[str], DataFrame]], DataFrame], keys: Sequence[str], **options: Any
    ) -> None:
        uncounted = f"{plain_name(name)}_pending"
        one_state_store = {"spark.sql.shuffle.partitions": "1"}
        self.view(uncounted, lambda: rows(self.read_stream), spark_conf=one_state_store)
        # With no delay, the watermark passes a micro-batch's own time at once: its counts are written in this run.
        query = (
            f"SELECT {', '.join(keys)}, count(1) AS row_count "
            f"FROM (SELECT *, current_timestamp() AS counted_at FROM STREAM {uncounted}) "
            f"WATERMARK counted_at DELAY OF INTERVAL 0 SECONDS GROUP BY counted_at, {', '.join(keys)}"
        )
        self.streaming_table(name, lambda: SparkSession.active().sql(query), spark_conf=one_state_store, **options)

    def allows_several_flows(self, table_format: str | None) -> bool:
        return (table_format or spark_internals.session_setting("spark.sql.sources.default") or "").lower() == "delta"

    def existing(self, *tables: str) -> set[str]:
        catalog = SparkSession.active().catalog
        return {table for table in tables if catalog.tableExists(sql.table(table))}


class Lakeflow(Runtime):
    has_auto_loader = True
    retries_setting = "pipelines.maxFlowRetryAttempts"
    incremental_source_properties = {  # noqa: RUF012
        "delta.enableRowTracking": "true",
        "delta.enableChangeDataFeed": "true",
        "delta.enableDeletionVectors": "true",
    }
    _private_option = "private"
    _query_calls = 0
    """Query functions are called only after all definitions are loaded, so this tells one load from the next."""

    @property
    def working(self) -> dict[str, Any]:
        return {"private": True}

    @property
    def run_key(self) -> object:
        return spark_internals.session_setting(_UPDATE_ID) or Lakeflow._query_calls

    @functools.cached_property
    def _update(self) -> UpdateInfo | None:
        ids = [spark_internals.session_setting(key) for key in (_PIPELINE_ID, _UPDATE_ID)]
        return _described_update(*ids) if all(ids) else None

    @property
    def request(self) -> RunRequest:
        update = self._update.as_dict() if self._update else {}
        return RunRequest(
            update.get("full_refresh", False),
            update.get("full_refresh_selection", ()),
            update.get("refresh_selection", ()),
            # A job's mode overrides the pipeline's own, but older releases of the SDK do not read it.
            update["mode"] == "CONTINUOUS" if "mode" in update else update.get("config", {}).get("continuous", False),
        )

    @property
    def folders(self) -> list[Path]:
        return [Path.cwd(), *(Path(entry) for entry in sys.path if os.path.isdir(entry))]

    def check_options(self, name: str, options: Mapping[str, Any]) -> None:
        """Databricks adds options from release to release, and has the last word on them."""

    def safe_query(self, query: Query, view_prefix: str, spark_conf: Mapping[str, str] | None) -> Query:
        def noting_the_call() -> DataFrame:
            Lakeflow._query_calls += 1
            return query()

        return noting_the_call

    def reference(self, name: str) -> str:
        # The legacy publishing mode finds a pipeline's own datasets only under LIVE, which the default mode ignores.
        is_live = self._may_publish_legacy and len(sql.name_parts(name)) == 1
        return f"LIVE.{sql.table(name)}" if is_live else sql.table(name)

    @property
    def _may_publish_legacy(self) -> bool:
        return bool(self._update and self._update.config and "schema" not in self._update.config.as_dict())

    def table_for_flows(self, name: str, expectations: Mapping[str, str] = {}, **options: Any) -> None:
        super().table_for_flows(name, **options, **({"expect_all": dict(expectations)} if expectations else {}))

    def one_row_per_run(self, name: str, run_id: str, row: Callable[[DataFrame], DataFrame], **options: Any) -> None:
        # A once flow is known by its name, so under a new name it runs again. Rows of former flows stay.
        self.table_for_flows(name, **options)
        self.append_flow(name, plain_name(f"{name}_{run_id}"), lambda: row(SparkSession.active().range(1)), once=True)

    def inbox_table(
        self, name: str, rows: Callable[[DataFrame], DataFrame], requests_schema: str, upstream: str, **options: Any
    ) -> None:
        # The inbox needs a volume. Its flow is added once there is one, which touches no checkpoint;
        # the table's own flow only gives it its schema.
        def no_rows() -> DataFrame:
            # Spark prunes an empty batch but not an empty stream, which would be joined with all stored rows.
            typed = f"inline(array(from_json('{{}}', {sql.string(requests_schema)})))"
            nothing = rows(SparkSession.active().range(1).selectExpr(typed)).where("false")
            return self.read_stream(upstream).select().crossJoin(nothing)

        self.streaming_table(name, no_rows, **options)
        if spark_internals.session_setting(INBOX_SETTING):
            inbox = inbox_folder(SparkSession.active(), name)
            self.append_flow(
                name,
                plain_name(f"{name}_inbox"),
                lambda: rows(_requests(inbox, requests_schema)),
                spark_conf=options.get("spark_conf"),
            )

    def aggregate(self, name: str, view_name: str, query: Query, **options: Any) -> str:
        self.materialized_view(name, query, **options)
        return name

    def running_counts(
        self, name: str, rows: Callable[[Callable[[str], DataFrame]], DataFrame], keys: Sequence[str], **options: Any
    ) -> None:
        self.materialized_view(name, lambda: counted(rows(self.read), keys), **options)

    def _declare(
        self, decorator: Any, name: str, query: Query, expectations: Mapping[str, str], options: Mapping[str, Any]
    ) -> Any:
        # `create_streaming_table` takes expectations as keywords, but the valid table is declared by a decorator.
        keywords = {"expect_all": expectations, **options}
        function = named_function(query, name)
        for kind in _EXPECTATION_OPTIONS:
            if conditions := keywords.pop(kind, None):
                function = getattr(self.module, kind)(dict(conditions))(function)
        return decorator(name=name, **self._options(keywords))(function)

    def _options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        others = {key: value for key, value in options.items() if key not in ("private", "temporary")}
        return others | ({self._private_option: True} if _is_private(options) else {})


class LegacyDlt(Lakeflow):
    _private_option = "temporary"
    _may_publish_legacy = True

    def materialized_view(self, name: str, query: Query, expectations: Mapping[str, str] = {}, **options: Any) -> Any:
        return self._declare(self.module.table, name, query, expectations, options)

    def view(self, name: str, query: Query, **options: Any) -> None:
        self._declare(self.module.view, name, query, {}, options)

    def table_for_flows(self, name: str, expectations: Mapping[str, str] = {}, **options: Any) -> None:
        if _is_private(options):
            raise InvalidConfigError(
                f"Table {name} would be published: the dlt module cannot hide a table that takes several flows. "
                "Union the sources in one @dq.table function, or take private= away."
            )
        super().table_for_flows(name, expectations, **options)

    def one_row_per_run(self, name: str, run_id: str, row: Callable[[DataFrame], DataFrame], **options: Any) -> None:
        # This table cannot be hidden here. It holds rules, and no row of the input.
        super().one_row_per_run(name, run_id, row, **options | {"private": False, "temporary": False})


def current_runtime() -> Runtime | None:
    """The runtime that is loading a pipeline's definitions; None in a unit test, a job or a notebook."""
    if spark_internals.open_source_graph() is not None and not hasattr(_module("pyspark.pipelines"), "expect_all"):
        return OpenSource(_module("pyspark.pipelines"))
    # The modules alone prove nothing: notebooks have them too, and developers install stubs of dlt.
    if spark_internals.session_setting(_PIPELINE_ID):
        for name, runtime in (("pyspark.pipelines", Lakeflow), ("dlt", LegacyDlt)):
            if hasattr(module := _module(name), "expect_all"):
                return runtime(module)
    return None


def on_databricks() -> bool:
    runtime = current_runtime()
    return runtime.has_auto_loader if runtime else "DATABRICKS_RUNTIME_VERSION" in os.environ


def inbox_folder(spark: SparkSession, replayed_table: str, root: str | None = None) -> str:
    """Where the replay requests for a table are kept."""
    *databases, name = sql.name_parts(replayed_table.lower())
    if not (root := root or spark_internals.session_setting(INBOX_SETTING)):
        database = databases[-1] if databases else spark.catalog.currentDatabase().lower()
        root = f"{spark.conf.get('spark.sql.warehouse.dir')}/_replay_inbox/{plain_name(database)}"
    return f"{root.rstrip('/')}/{plain_name(name)}"


def _requests(inbox: str, schema: str) -> DataFrame:
    # A pattern, unlike a folder, may be read before it exists.
    pattern = re.sub(r"[][{}*?\\]", lambda special: "\\" + special[0], inbox) + "/*/*.parquet"
    return SparkSession.active().readStream.schema(schema).parquet(pattern).dropDuplicates()


def _module(name: str) -> Any:
    return sys.modules.get(name) or (import_module(name) if util.find_spec(name) else None)


def _is_private(options: Mapping[str, Any]) -> bool:
    return bool(options.get("private") or options.get("temporary"))


@functools.lru_cache(maxsize=1)
def _described_update(pipeline_id: str, update_id: str) -> UpdateInfo | None:
    """No setting says how an update was started, so the workspace is asked, once."""
    from databricks.sdk import WorkspaceClient
    from databricks.sdk.config import Config

    try:
        config = Config(retry_timeout_seconds=_API_TIMEOUT_SECONDS, http_timeout_seconds=_API_TIMEOUT_SECONDS)
        return WorkspaceClient(config=config).pipelines.get_update(pipeline_id, update_id).update
    except Exception as error:  # Signing in can fail in any way, and a pipeline must run without it.
        logging.getLogger(__name__).warning(
            "The workspace did not describe update %s (%s). A gate in continuous mode, or a refresh of only "
            "a part of a checked table, will not be refused.",
            update_id,
            error,
        )
        return None
