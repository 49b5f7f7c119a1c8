"""Having dbt render a node's SQL, and refusing what a rebuild could not repeat."""

import datetime
from typing import Any, NoReturn

from dbt.clients.jinja import get_rendered
from dbt.compilation import Compiler
from dbt.context.base import get_context_modules
from dbt.context.providers import generate_runtime_model_context

from lakegate.dbt.parsing import DATABASE, DbtNode, DbtProject
from lakegate.dbt.relations import Unsupported
from lakegate.engine import syntax

HOOK_ADVICE = "Put it inside {% if not var('lakegate', false) %} … {% endif %}"
_MATERIALIZATIONS = ("view", "table", "incremental", "ephemeral", "materialized_view", "seed", "test")


class _Varying:
    """Stands for a value that differs from run to run, and fails if it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Unsupported(
            f"`{self._name}` differs from run to run, so a rebuild would not give the same rows. "
            "Use a column instead; a feed can derive one from `_as_of`"
        )

    __str__ = __repr__ = __call__ = __getattr__ = __getitem__ = __add__ = __sub__ = _refuse


def _steady_context() -> dict[str, Any]:
    modules = get_context_modules()
    for kind in (datetime.date, datetime.datetime):
        clocks = (name for name in ("now", "utcnow", "today") if hasattr(kind, name))
        refusing = {name: staticmethod(_Varying(f"{kind.__name__}.{name}()")._refuse) for name in clocks}
        modules["datetime"][kind.__name__] = type(kind.__name__, (kind,), refusing)
    return {"modules": modules, **{name: _Varying(name) for name in ("run_started_at", "invocation_id")}}


def compiled_sql(project: DbtProject, node: DbtNode) -> str:
    """Return a model's or test's SQL, with the ephemeral models that it reads. Raises Unsupported."""
    Compiler(project.config).compile_node(node, project.manifest, _steady_context(), write=False)
    sql: str = node.compiled_code
    try:
        syntax.require_pure(sql)
    except syntax.BadSql as error:
        line = "".join(sql.split("\n")[error.line - 1 : error.line]).strip()[:100]
        raise Unsupported(f"{error} (as compiled: `{line}`)" if line else str(error)) from None
    return sql


def require_supported(project: DbtProject, node: DbtNode) -> None:
    if node.resource_type == "snapshot":
        raise Unsupported(
            "a snapshot records when dbt happened to run. A feed with `mode: scd2` keeps history"
        )
    if node.resource_type == "function":
        raise Unsupported("functions are not created. Write it as a macro")
    if getattr(node, "language", "sql") != "sql":
        raise Unsupported("dbt's Python models are not run. Write it as a Python model of Lakegate's")
    if node.config.materialized not in _MATERIALIZATIONS:
        raise Unsupported(f"`materialized: {node.config.materialized}` is not supported; a model is a table")
    if node.config.get("incremental_strategy") == "microbatch":
        raise Unsupported(
            "a microbatch model is cut by the clock. Give it `meta.lakegate.partition_by` instead"
        )
    hooks = [hook.sql for name in ("pre_hook", "post_hook") for hook in getattr(node.config, name, ())]
    if any(does_something(project, node, hook) for hook in hooks):
        raise Unsupported(f"it has a hook, and hooks are not run. {HOOK_ADVICE}")
    if does_something(project, node, node.config.get("sql_header") or ""):
        raise Unsupported(f"it has a `sql_header`, which is not run. {HOOK_ADVICE}")


def does_something(project: DbtProject, node: DbtNode, hook: str) -> bool:
    """Whether a hook gives any SQL, or runs some while it is rendered."""
    if not hook.strip():
        return False
    schema = project.config.credentials.schema
    after_a_run = {"results": [], "schemas": [schema], "database_schemas": [(DATABASE, schema)]}
    try:
        return bool(syntax.bare(get_rendered(hook, context_of(project, node, after_a_run), node)))
    except Unsupported:
        return True


def context_of(project: DbtProject, node: DbtNode, extra: dict[str, Any] | None = None) -> dict[str, Any]:
    context: dict[str, Any] = generate_runtime_model_context(node, project.config, project.manifest)
    context.update(extra or {})  # In place, since the macros in it refer to it.
    return context
