"""Writing the transactions as Parquet, one folder a day."""

from itertools import pairwise

from dimbal.engine import compute, task, tree_reduce
from dimbal.errors import JobError, UnavailableError
from dimbal.generate.calendar import FIRST_DAY, day_starts
from dimbal.generate.population import Population
from dimbal.generate.transactions import transactions
from dimbal.storage import Location

_PART_ROWS = 2**18
MOST_ROWS = 10**11


async def generate(output: Location, rows: int, seed: int = 0, fraud_rate: float = 0.004) -> int:
    """Write `rows` transactions into an empty folder, and return how many are frauds."""
    if not 1 <= rows <= MOST_ROWS:
        raise JobError(f"Cannot generate {rows:,} rows. Ask for between 1 and {MOST_ROWS:,}.")
    if not 0 <= fraud_rate <= 1:
        raise JobError(f"The fraud rate is a share of the rows, between 0 and 1, not {fraud_rate}.")
    if output.stamps():
        raise JobError(f"{output} is not empty. Name a new or empty folder.")
    population = Population(rows, seed, fraud_rate)
    starts = day_starts(rows).tolist()
    parts = []
    for day, (start, stop) in enumerate(pairwise(starts)):
        for number, first in enumerate(range(start, stop, _PART_ROWS)):
            file = output / f"day={FIRST_DAY + day}" / f"part-{number:05}.parquet"
            parts.append(
                task("generate", _write, file, population, day, first, min(stop, first + _PART_ROWS))
            )
    frauds = await compute(tree_reduce("generate", sum, parts))
    if (n_seen := len(output.stamps())) < len(parts):
        raise UnavailableError(
            f"Only {n_seen:,} of the {len(parts):,} files that the workers wrote are at {output}. Write to "
            "a file system that they share with this machine, or to object storage."
        )
    (output / "_SUCCESS").write_bytes(b"")
    return frauds


def _write(file: Location, population: Population, day: int, start: int, stop: int) -> int:
    table = transactions(population, day, start, stop)
    file.write_parquet(table)
    return int(table["is_fraud"].to_numpy().sum())
