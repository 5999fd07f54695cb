"""How long an experiment's neighbour searches will take, known before they start."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from dimbal import events
from dimbal.engine import capacity, together
from dimbal.neighbors.duration import some_blocks, thread_seconds
from dimbal.prepare.preparation import Preparation
from dimbal.sampling.searches import PlannedSearch
from dimbal.selection.experiment import Experiment
from dimbal.table.space import Space

_SLOWEST = 4e-11  # seconds for one column of one pair, if nothing is pruned
_NARROWEST = 8  # Fewer columns are no faster.
_WORTH_TIMING, _WORTH_A_WARNING = 40, 2 * 3600  # seconds
_PER_FURTHER_FOLD = 0.1  # of its own search, that a fold adds to a shared one


async def announce_search_time(experiment: Experiment) -> dict[str, float]:
    """Send the `search_seconds` to the run's listeners, with a warning if they are long, and return them."""
    if seconds := await search_seconds(experiment):
        events.emit("search_estimate", seconds=seconds, threads=capacity().threads)
    if (total := sum(seconds.values())) >= _WORTH_A_WARNING:
        slowest = max(seconds, key=seconds.__getitem__)
        message = (
            f"The neighbour searches will take {events.roughly(total)}, and {slowest} takes longest. "
            "Their time grows with the product of the classes' sizes. Add workers, or use samplers that need "
            "no search: --sampler none --sampler class_weight --sampler random_under."
        )
        events.emit("warning", message=message)
    return seconds


async def search_seconds(experiment: Experiment) -> dict[str, float]:
    """For each sampler, about how long its searches take. It is empty if all are sure to take seconds."""
    threads, work = capacity().threads, list(_weighted_searches(experiment))
    width = max(experiment.dataset.layout.width, _NARROWEST)
    if sum(pairs for *_, pairs in work) * width * _SLOWEST / threads < _WORTH_TIMING:
        return {}
    largest = {_kind(one): one for _, one, _ in sorted(work, key=lambda item: item[1].n_pairs)}
    sample, layout = some_blocks(experiment.final.train, 0), experiment.dataset.layout
    space = (await Preparation.fit(sample, layout, experiment.protocol.prepare)).space
    timed = await together(_seconds_per_pair(experiment, one, space) for one in largest.values())
    per_pair, seconds = dict(zip(largest, timed, strict=True)), defaultdict[str, float](float)
    for sampler, planned, pairs in work:
        seconds[sampler] += pairs * per_pair[_kind(planned)] / threads
    return dict(seconds)


def _weighted_searches(experiment: Experiment) -> Iterator[tuple[str, PlannedSearch, float]]:
    """Each search with its sampler's name, and the number of pairs that it costs."""
    made = set()  # Samplers that make the same search of a fold's real rows make it once.
    for sampler in dict.fromkeys(candidate.sampler for candidate in experiment.candidates):
        for fold in (experiment.final, *experiment.folds):
            for planned in sampler.built.searches(fold.train.class_counts, fold.train.classes):
                weight, key = 1.0, (planned.search, planned.kept, fold)
                if planned.is_shared and not planned.search.farthest:
                    weight = 0 if key in made else 1 if fold is experiment.final else _PER_FURTHER_FOLD
                    made.add(key)
                if pairs := weight * planned.n_pairs:
                    yield sampler.name, planned, pairs


def _kind(planned: PlannedSearch) -> Hashable:
    """Searches of one kind take about as long for each pair, so only the largest is timed."""
    search = planned.search
    return search.name, search.k, search.farthest, search.queries == search.references, planned.kept is None


async def _seconds_per_pair(experiment: Experiment, planned: PlannedSearch, space: Space) -> float:
    search, table = planned.search, experiment.final.train
    queries, references = (table.only_classes(side.labels) for side in (search.queries, search.references))
    if not queries.n_rows or not references.n_rows:  # Only some fold has the class.
        return experiment.dataset.layout.width * _SLOWEST
    sizes = search.queries.size(planned.counts), search.references.size(planned.counts)
    seconds = await thread_seconds(
        "estimate", queries, references, search.k, space, sizes, kept=planned.kept, farthest=search.farthest
    )
    return seconds / planned.n_pairs
