"""The handbook's twelve window columns, as an expert would write them without dimbal.

`python -m benchmarks.history_peers polars|duckdb LAKE OUT.parquet` writes a lake's rows with them.
"""

import sys

DAYS, DELAY = (1, 7, 30), 7


def with_polars(rows):
    """For a Polars frame, lazy or not, that is sorted by time."""
    import polars as pl

    def total(column, key, days):
        return pl.col(column).rolling_sum_by("TX_DATETIME", f"{days}d").over(key)

    def known(name, days):
        return pl.col(f"{name}_{DELAY + days}") - pl.col(f"{name}_{DELAY}")

    totals, features = {}, {}
    for days in DELAY, *(DELAY + days for days in DAYS):
        totals[f"rows_{days}"] = total("one", "TERMINAL_ID", days)
        totals[f"frauds_{days}"] = total("fraud", "TERMINAL_ID", days)
    for days in DAYS:
        totals[f"CUSTOMER_ID_count_{days}d"] = total("one", "CUSTOMER_ID", days)
        totals[f"spent_{days}"] = total("TX_AMOUNT", "CUSTOMER_ID", days)
        features[f"CUSTOMER_ID_TX_AMOUNT_mean_{days}d"] = pl.col(f"spent_{days}") / pl.col(
            f"CUSTOMER_ID_count_{days}d"
        )
        features[f"TERMINAL_ID_labelled_{days}d"] = known("rows", days)
        features[f"TERMINAL_ID_positive_rate_{days}d"] = (
            known("frauds", days) / known("rows", days)
        ).fill_nan(0)
    rows = rows.with_columns(one=pl.lit(1, pl.Int32), fraud=pl.col("TX_FRAUD").cast(pl.Int32))
    return (
        rows.with_columns(**totals).with_columns(**features).drop("one", "fraud", "^(rows|frauds|spent)_.*$")
    )


def write_with_polars(lake, out):
    import polars as pl

    with_polars(pl.scan_parquet(f"{lake}/*.parquet")).sink_parquet(out, compression="snappy")


def write_with_duckdb(lake, out):
    import duckdb

    def over(key, longest, shortest):
        frame = f"INTERVAL {longest * 86_400 - 1} SECONDS PRECEDING AND INTERVAL {shortest} DAYS PRECEDING"
        return f"OVER (PARTITION BY {key} ORDER BY TX_DATETIME RANGE BETWEEN {frame})"

    features = []
    for days in DAYS:
        card, terminal = over("CUSTOMER_ID", days, 0), over("TERMINAL_ID", DELAY + days, DELAY)
        features += [
            f"count(*) {card} AS CUSTOMER_ID_count_{days}d",
            f"avg(TX_AMOUNT) {card} AS CUSTOMER_ID_TX_AMOUNT_mean_{days}d",
            f"count(*) {terminal} AS TERMINAL_ID_labelled_{days}d",
            f"coalesce(avg(TX_FRAUD) {terminal}, 0) AS TERMINAL_ID_positive_rate_{days}d",
        ]
    rows = duckdb.read_parquet(f"{lake}/*.parquet")
    rows.query("lake", f"SELECT *, {', '.join(features)} FROM lake").write_parquet(out)


if __name__ == "__main__":
    {"polars": write_with_polars, "duckdb": write_with_duckdb}[sys.argv[1]](*sys.argv[2:])
