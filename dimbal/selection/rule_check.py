"""Whether a threshold does what its rule asked, on the validation rows and on the test rows."""

from typing import Any

from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.metrics.sweep import ROUNDING
from dimbal.selection.compare import Outcome
from dimbal.selection.experiment import EvaluationProtocol


def rule_check(outcome: Outcome, protocol: EvaluationProtocol) -> dict[str, Any] | None:
    """As JSON values. None for a candidate that has no threshold, or was not tested."""
    if not (outcome.threshold and outcome.test):
        return None
    rule, aim = protocol.threshold, protocol.threshold.value_in(protocol.context)
    check = {"rule": rule.rule, "value": aim, "metric": rule.metric, "note": outcome.threshold.note}
    if not (metric := rule.metric) or not aim:
        return check | dict.fromkeys(("bound", "validation", "test"))
    is_floor = HIGHER_IS_BETTER[metric]

    def meets(value: float | None) -> bool:
        return value is not None and (
            value >= aim * (1 - ROUNDING) if is_floor else value <= aim * (1 + ROUNDING)
        )

    validation, test = outcome.validation[metric], outcome.test.metrics[metric]
    within_chance = any(map(meets, outcome.test.intervals[metric] or ()))
    return check | {
        "bound": "min" if is_floor else "max",
        "validation": {"value": validation, "met": meets(validation)},
        "test": {"value": test, "met": meets(test), "within_chance": within_chance},
    }
