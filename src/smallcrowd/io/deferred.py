"""polars, imported on first use: a pandas frame and the command's help must not load it. Quote it in annotations."""

from typing import TYPE_CHECKING

__all__ = ["pl"]


class _Polars:
    """`lazy_loader.load` would enter a stand-in in `sys.modules`, where narwhals and `forks` look for the real one."""

    def __getattr__(self, name: str) -> object:
        import polars

        return getattr(polars, name)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Polars()
