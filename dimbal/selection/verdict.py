"""The result in plain words."""

from __future__ import annotations

from collections.abc import Sequence

from dimbal.metrics.names import TITLES
from dimbal.sampling.baselines import ClassWeight, NoResampling
from dimbal.selection.compare import Outcome, best_of

_CAPITALISED = ("ROC", "F1", "MCC", "Brier")


def verdict(outcomes: Sequence[Outcome], best: Outcome, metric: str) -> str:
    """Who won on the folds, by how much over no resampling, and whether the folds can tell."""
    title = TITLES[metric]
    title = title if title.startswith(_CAPITALISED) else title[0].lower() + title[1:]
    name, score, n_folds = best.candidate.name, best.cv[metric]["mean"], len(best.cv[metric]["folds"])
    where = f"over {n_folds} folds" if n_folds > 1 else "on the validation rows"
    if score is None:
        return f"No candidate has a defined {title} {where}, so the first, {name}, was kept."
    sentences = [
        f"{name} {'won' if len(outcomes) > 1 else 'ran alone'}, with {title} {_figure(score)} {where}."
    ]

    plain = [one for one in outcomes if _only(one, NoResampling)]
    resampled = [one for one in outcomes if not _only(one, NoResampling, ClassWeight)]
    if best not in plain and (rival := _best_scored(plain, metric)):
        lead, finding, measure = _weighed(best, rival, metric)
        method = "Resampling" if best in resampled else "Class weighting"
        sentences.append(f"{method} {finding}: that is {lead} ahead of {rival.candidate.name}{measure}.")
    if best not in resampled and (rival := _best_scored(resampled, metric)):
        lead, _, measure = _weighed(best, rival, metric)
        sentences.append(
            f"Resampling did not help: its best, {rival.candidate.name}, is {lead} behind{measure}."
        )
    if not resampled:
        sentences.append("No resampling was tried.")
    elif not plain and best in resampled:
        sentences.append('To learn whether resampling helped, add the sampler "none".')
    return " ".join(sentences)


def _best_scored(outcomes: Sequence[Outcome], metric: str) -> Outcome | None:
    scored = [one for one in outcomes if one.cv[metric]["mean"] is not None]
    return best_of(scored, metric) if scored else None


def _weighed(best: Outcome, rival: Outcome, metric: str) -> tuple[str, str, str]:
    """The lead, what it shows, and how it compares with the larger of the two standard deviations."""
    ours, theirs = best.cv[metric], rival.cv[metric]
    lead, spread = abs(ours["mean"] - theirs["mean"]), max(ours["std"], theirs["std"])
    if len(ours["folds"]) == 1:
        finding = "may have helped" if lead else "did not help"
        return _figure(lead), finding, "; one hold-out cannot say whether that is more than chance"
    finding, size = ("helped", "more than") if lead > spread else ("did not help measurably", "within")
    return _figure(lead), finding, f", which is {size} the spread between folds ({_figure(spread)})"


def _figure(value: float) -> str:
    """Brier scores and leads can be far below 0.001."""
    return f"{value:.{3 if abs(value) >= 0.01 or not value else 5}f}"


def _only(outcome: Outcome, *kinds: type) -> bool:
    return all(isinstance(step, kinds) for step in outcome.candidate.sampler.built.steps)
