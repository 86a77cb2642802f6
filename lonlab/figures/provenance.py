"""The record of what reproduces a figure, which is stored in `figure.layout.meta`."""

from collections.abc import Iterable, Mapping

import pandas as pd

from lonlab.lon.network import LON

Provenance = dict[str, object]


def build_provenance(**fields: Iterable[object]) -> Provenance:
    """Return each field's distinct non-missing values: one as a scalar, several as a list. Omit fields with none."""
    distinct = {name: list(filter(pd.notna, dict.fromkeys(values))) for name, values in fields.items()}
    return {name: values[0] if len(values) == 1 else values for name, values in distinct.items() if values}


def get_table_provenance(table: pd.DataFrame) -> Provenance:
    """Return the seed and the instance count of `table`. Published rows, which have no seed, are not counted."""
    if "seed" in table and table.seed.notna().any():
        table = table[table.seed.notna()]
    return build_provenance(
        seed=table.seed.convert_dtypes().tolist() if "seed" in table else [],
        instances=[table.instance.nunique()] if "instance" in table else [],
    )


def get_network_provenance(lons: list[LON]) -> Provenance:
    """Return the seeds of the searches behind `lons`, and their run counts."""
    seeds = [trace.seed for lon in lons for trace in lon.traces.values()]
    return build_provenance(seed=seeds, runs=[lon.runs for lon in lons])


def add_notebook_parameters(meta: object, parameters: Mapping[str, object]) -> Provenance:
    """Return `meta` with the `seed` and `instances` of the notebook that drew the figure.

    A chart keeps the values of its own table, which may be a stored study. A LON figure, identified by `runs`, holds
    the seed of its search, which a sweep derives from the notebook's seed. That one becomes `search_seed`.
    """
    own = dict(meta) if isinstance(meta, dict) else {} if meta is None else {"meta": meta}
    if "runs" in own and "seed" in own and "seed" in parameters:
        own.setdefault("search_seed", own.pop("seed"))
    return {**parameters, **own}
