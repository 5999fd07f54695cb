"""A job's `[threshold]` table."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dimbal.errors import JobError
from dimbal.metrics.context import MetricContext

_MEANINGS = {
    "precision": "the lowest precision to accept, above 0 and at most 1",
    "recall": "the lowest recall to accept, above 0 and at most 1",
    "false_positive_rate": "the highest share of the negatives to alert on, above 0 and at most 1",
    "alerts": "the alerts per day, above 0",
    "cost": "the fee per alert, above 0",
    "fixed": "the calibrated probability to alert from, above 0 and at most 1",
}


class ThresholdRule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    rule: Literal["f1", "precision", "recall", "false_positive_rate", "alerts", "cost", "fixed"] = "f1"
    value: float | None = Field(default=None, strict=True, allow_inf_nan=False)

    @model_validator(mode="after")
    def _value_suits_rule(self) -> Self:
        if self.rule == "f1":
            if self.value is not None:
                raise ValueError(
                    f"rule 'f1' takes no value. Remove it, or set rule to {', '.join(_MEANINGS)}"
                )
        elif self.value is None:
            if self.rule != "alerts":
                raise ValueError(f"rule {self.rule!r} needs a value: {_MEANINGS[self.rule]}")
        elif self.value <= 0 or (self.value > 1 and self.rule not in ("alerts", "cost")):
            raise ValueError(f"rule {self.rule!r} cannot take {self.value:g}. Give {_MEANINGS[self.rule]}")
        return self

    @property
    def metric(self) -> str | None:
        """The metric that the rule bounds, if any."""
        return {"f1": None, "cost": None, "fixed": None, "alerts": "alerts_per_day"}.get(self.rule, self.rule)

    def value_in(self, context: MetricContext) -> float | None:
        """The value, which for `alerts` is by default the evaluation's budget."""
        return self.value or (context.alerts_per_day if self.rule == "alerts" else None)

    def check(self, context: MetricContext) -> None:
        """Refuse a rule whose columns the data lacks. It reads no rows, so it can run before any training."""
        if self.rule == "cost" and not context.has_amounts:
            raise JobError("threshold.rule 'cost' needs the amount of each missed positive. Set data.amount.")
        if self.rule == "alerts" and not context.has_days:
            raise JobError("threshold.rule 'alerts' counts by day. Set data.time to timestamps or dates.")
        if self.rule == "alerts" and not self.value_in(context):
            raise JobError("threshold.rule 'alerts' needs threshold.value or evaluate.alerts_per_day.")
