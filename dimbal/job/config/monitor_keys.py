"""The keys that `dimbal monitor` takes."""

from pydantic import Field

from dimbal.history.options import Length
from dimbal.job.config.keys import Files, Gate, PredictKeys


class MonitoredFiles(Files):
    label_delay: Length | None = None  # default: the job's


class Bounds(Gate):
    max_drift: float | None = Field(default=None, ge=0)


class MonitorKeys(PredictKeys):
    data: MonitoredFiles
    gate: Bounds | None = None
