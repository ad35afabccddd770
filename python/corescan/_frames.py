"""The columns of a pandas, Polars, Arrow or Dask table, read without importing any of those."""

from typing import Any


def column_names(X: Any) -> Any:
    """The names in order, or none if X is not a table."""
    return X.column_names if _is_arrow(X) else getattr(X, "columns", ())


def column_types(X: Any) -> Any:
    """The types in order, or none if X is not a table."""
    if _is_arrow(X):
        return X.schema.types
    return getattr(X, "dtypes", ()) if hasattr(X, "columns") else ()


def _is_arrow(X: Any) -> bool:
    # The class is asked, because a pandas frame also has an attribute for each of its columns.
    return hasattr(type(X), "column_names") and hasattr(type(X), "schema")
