"""What the commands that are not jobs share: read files, work on a cluster, and write an output."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from dimbal.cluster.health import working_on
from dimbal.cluster.options import ClusterOptions
from dimbal.engine import Algorithm, run
from dimbal.job.config.keys import Files
from dimbal.job.store.output import Draft, replacing
from dimbal.job.store.submission import check_output_outside_input, check_unchanged, size_and_first_file
from dimbal.storage import Location

T = TypeVar("T")


def run_to_parquet(
    data: Files,
    cluster: ClusterOptions,
    output: Location,
    overwrite: bool,
    work: Callable[[Draft], Algorithm[T]],
) -> T:
    check_output_outside_input(data, output)
    return run_on_files(data, cluster, replacing(output, overwrite), work)


def run_on_files(
    data: Files,
    cluster: ClusterOptions,
    drafts: AbstractContextManager[Draft],
    work: Callable[[Draft], Algorithm[T]],
) -> T:
    """Raises DataError if the files change meanwhile."""
    listing = data.listing()
    n_bytes, first_file = size_and_first_file(listing)
    with (
        drafts as draft,
        working_on(cluster, n_bytes, [first_file, draft.marker], draft.lease.check) as backend,
    ):
        result = run(work(draft), backend)
        check_unchanged(data, listing.fingerprint)
        return result
