"""Whether balancing helped: the evidence, and the result in plain words."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from dimbal.metrics.names import HIGHER_IS_BETTER, TITLES, bounds_of
from dimbal.selection.compare import Outcome, best_of
from dimbal.selection.comparison import FALSE_CLAIM_RATE, Lead, paired_lead

_CAPITALISED = ("ROC", "F1", "MCC", "Brier")
_METHODS = {"class_weight": "Class weighting", "resampling": "Resampling"}


def comparison(outcomes: Sequence[Outcome], best: Outcome, metric: str) -> dict[str, Any] | None:
    """The first of the winner's `_leads`, or None if all candidates balance in the same way."""
    for rival, lead in _leads(outcomes, best, metric):
        return {"best": best.candidate.name, "against": rival.candidate.name, **asdict(lead)}
    return None


def verdict(outcomes: Sequence[Outcome], best: Outcome, metric: str) -> str:
    """Which candidate won on the folds, by how much, and whether that is more than chance."""
    title = TITLES[metric]
    title = title if title.startswith(_CAPITALISED) else title[0].lower() + title[1:]
    name, score, n_folds = best.candidate.name, best.cv[metric]["mean"], len(best.cv[metric]["folds"])
    where = f"over {n_folds} folds" if n_folds > 1 else "on the validation rows"
    if score is None:
        return f"No candidate has a defined {title} {where}, so the simplest, {name}, was kept."
    sentences = [
        f"{name} {'won' if len(outcomes) > 1 else 'ran alone'}, with {title} {_format_score(score)} {where}."
    ]
    sentences += [_describe_lead(best, rival, lead) for rival, lead in _leads(outcomes, best, metric)]
    tried = {one.candidate.balancing for one in outcomes}
    if "resampling" not in tried:
        sentences.append("No resampling was tried.")
    elif "none" not in tried and best.candidate.balancing == "resampling":
        remedy = 'add the sampler "none"'
        if all(one.candidate.model.built.resamples for one in outcomes):
            remedy = 'try the sampler "none" with a model that does not resample, such as "boosted"'
        sentences.append(f"To learn whether resampling helps, {remedy}.")
    return " ".join(sentences)


def _leads(outcomes: Sequence[Outcome], best: Outcome, metric: str) -> list[tuple[Outcome, Lead]]:
    """The winner's lead over the best candidate that does not balance, and over the best that resamples."""
    sides: dict[str, list[Outcome]] = {"none": [], "resampling": [], "class_weight": []}
    for one in outcomes:
        if one.cv[metric]["mean"] is not None:
            sides[one.candidate.balancing].append(one)
    balancing, sign = best.candidate.balancing, 1 if HIGHER_IS_BETTER[metric] else -1
    rivals = [side for side in ("none", "resampling") if side != balancing and sides[side]]
    if not rivals and balancing != "class_weight" and sides["class_weight"]:
        rivals = ["class_weight"]
    picked_from = sum(len(side) for name, side in sides.items() if (name == "none") == (balancing == "none"))
    leads, (lowest, highest) = [], bounds_of(metric)
    for rival in (best_of(sides[side], metric) for side in rivals):
        pairs = zip(best.cv[metric]["folds"], rival.cv[metric]["folds"], strict=True)
        if both := [(sign * a, sign * b) for a, b in pairs if a is not None and b is not None]:
            ours, theirs = zip(*both, strict=True)
            leads.append((rival, paired_lead(ours, theirs, picked_from, largest=highest - lowest)))
    return leads


def _describe_lead(best: Outcome, rival: Outcome, lead: Lead) -> str:
    name, is_ahead = rival.candidate.name, rival.candidate.balancing == "none"
    method = _METHODS[(best if is_ahead else rival).candidate.balancing]
    if lead.difference <= 0:
        return f"{method} made no difference: {name} ties with the winner, which is the simpler."
    gap = _format_score(lead.difference)
    standing = f"that is {gap} ahead of {name}" if is_ahead else f"its best, {name}, is {gap} behind"
    if lead.interval is None:
        return f"One hold-out cannot say whether {method.lower()} helps: {standing}."
    if is_ahead:
        finding, record = "helped" if lead.is_real else "did not help measurably", "won"
    else:
        finding, record = "did not help", "lost"
    low, high = (f"{end:.{len(gap.partition('.')[2])}f}" for end in lead.interval)
    return (
        f"{method} {finding}: {standing} ({1 - 2 * FALSE_CLAIM_RATE:.0%} interval {low} to {high}), "
        f"and it {record} {lead.folds_won} of {lead.folds} folds. "
        f"That is {'more than' if lead.is_real else 'within'} chance."
    )


def _format_score(value: float) -> str:
    """Three decimals, or two digits of a smaller number such as a Brier score."""
    return f"{value:.{max(3, 1 - math.floor(math.log10(abs(value)))) if value else 3}f}"
