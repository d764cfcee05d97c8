"""Executors: the route from a rule to a condition that can be evaluated on a frame."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from dqx_pipelines import column_types
from dqx_pipelines.condition import BUILT_IN_CHECKS, Condition, as_condition
from dqx_pipelines.errors import InvalidCheckError
from dqx_pipelines.lookups import join_lookups
from dqx_pipelines.rule import DQDatasetRule, DQRowRule, DQRule
from dqx_pipelines.sources import Sources
from dqx_pipelines.spark_internals import is_connect


@dataclass(frozen=True, init=False)
class DQCheckResult:
    """A rule's raw outcome, before its filter and metadata, and the frame on which it can be evaluated."""

    outcome: Condition | Column
    check_df: DataFrame

    def __init__(self, condition: Condition | Column, check_df: DataFrame) -> None:
        object.__setattr__(self, "outcome", condition)
        object.__setattr__(self, "check_df", check_df)

    @property
    def condition(self) -> Column:
        """A message for rows that fail, and null for the rest."""
        if not isinstance(self.outcome, Condition):
            return self.outcome
        return F.expr(f"CASE WHEN {self.outcome.fails} THEN {self.outcome.message} END").alias(self.outcome.name)


class DQRuleExecutor(abc.ABC):
    """Applies one rule to a frame."""

    def __init__(self, rule: DQRule) -> None:
        self.rule = rule

    @abc.abstractmethod
    def apply(
        self, df: DataFrame, spark: SparkSession, ref_dfs: Mapping[str, DataFrame] | None = None
    ) -> DQCheckResult:
        """The rule's condition, and the frame that holds whatever it reads."""

    @classmethod
    def apply_together(
        cls, rules: Sequence[DQRule], df: DataFrame, sources: Sources
    ) -> tuple[DataFrame, list[Condition]]:
        """One frame on which the conditions of all the rules can be evaluated. Subclasses share work here."""
        conditions = []
        for rule in rules:
            result = cls(rule).apply(df, sources.spark, sources.ref_frames())
            conditions.append(as_condition(result.outcome, rule.function_name))
            df = _with_bindings(result.check_df, [rule], conditions[-1:])
        return df, conditions

    def _apply_alone(self, df: DataFrame, sources: Sources) -> DQCheckResult:
        check_df, (condition,) = self.apply_together([self.rule], df, sources)
        return DQCheckResult(condition, check_df)


class DQRowRuleExecutor(DQRuleExecutor):
    """For row rules, which read nothing but the row."""

    def apply(
        self, df: DataFrame, spark: SparkSession, ref_dfs: Mapping[str, DataFrame] | None = None
    ) -> DQCheckResult:
        return self._apply_alone(df, Sources(spark))

    @classmethod
    def apply_together(
        cls, rules: Sequence[DQRule], df: DataFrame, sources: Sources
    ) -> tuple[DataFrame, list[Condition]]:
        for rule in rules:
            if rule.condition.transform or rule.condition.lookups:
                raise InvalidCheckError(
                    f'{rule.label} reads other rows. Mark {rule.function_name} with @register_rule("dataset").'
                )
        if is_connect(df):
            conditions = [rule.condition for rule in rules]
        else:
            with column_types.knowing(df.dtypes):
                conditions = [_for_known_types(rule) for rule in rules]
        return _with_bindings(df, rules, conditions), conditions


class DQDatasetRuleExecutor(DQRuleExecutor):
    """For dataset rules, whose look-ups are joined to the rows first."""

    def apply(
        self, df: DataFrame, spark: SparkSession, ref_dfs: Mapping[str, DataFrame] | None = None
    ) -> DQCheckResult:
        return self._apply_alone(df, Sources(spark, ref_dfs or {}))

    @classmethod
    def apply_together(
        cls, rules: Sequence[DQRule], df: DataFrame, sources: Sources
    ) -> tuple[DataFrame, list[Condition]]:
        return join_lookups(df, rules, sources)


class DQRuleExecutorFactory:
    """Picks the executor for a rule."""

    @staticmethod
    def create(rule: DQRule) -> DQRuleExecutor:
        if isinstance(rule, DQRowRule):
            return DQRowRuleExecutor(rule)
        if isinstance(rule, DQDatasetRule):
            return DQDatasetRuleExecutor(rule)
        raise InvalidCheckError(f"{type(rule).__name__} is not a rule. Use DQRowRule or DQDatasetRule.")


def execute(rules: Sequence[DQRule], df: DataFrame, sources: Sources) -> tuple[DataFrame, list[Condition]]:
    """Each rule's condition, in order, and one frame on which all of them can be evaluated."""
    positions: dict[type[DQRuleExecutor], list[int]] = {DQDatasetRuleExecutor: [], DQRowRuleExecutor: []}
    for position, rule in enumerate(rules):
        positions.setdefault(type(DQRuleExecutorFactory.create(rule)), []).append(position)
    conditions: dict[int, Condition] = {}
    for executor, own in positions.items():
        if own:
            df, built = executor.apply_together([rules[position] for position in own], df, sources)
            conditions.update(zip(own, built, strict=True))
    return df, [conditions[position] for position in range(len(rules))]


def _for_known_types(rule: DQRule) -> Condition:
    is_built_in = BUILT_IN_CHECKS.get(rule.function_name) is rule.check_func
    if is_built_in and "typeof(" in rule.condition.fails:
        return as_condition(rule.check_func(**rule.arguments), rule.function_name)
    return rule.condition


def _with_bindings(df: DataFrame, rules: Sequence[DQRule], conditions: Sequence[Condition]) -> DataFrame:
    # A filter may be what keeps a column's own SQL from raising, so rows outside it are not evaluated.
    helpers = {
        name: (F.when(F.expr(rule.filter), column) if rule.filter else column).alias(name)
        for rule, condition in zip(rules, conditions, strict=True)
        for name, column in condition.bindings.items()
    }
    return df.select("*", *helpers.values()) if helpers else df
