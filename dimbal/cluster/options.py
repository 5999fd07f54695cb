"""A job's `[cluster]` table."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

# Kernels release the GIL, so threads scale well up to about here, and cost no start-up time.
_THREADS_PER_PROCESS = 8
_BYTES_WORTH_PROCESSES = 1e9


def local_processes(input_bytes: float) -> int:
    """How many workers suit this machine and this much data. One runs inside the calling process."""
    from dask.system import CPU_COUNT

    return max(1, CPU_COUNT // _THREADS_PER_PROCESS) if input_bytes > _BYTES_WORTH_PROCESSES else 1


class Tls(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    ca_file: str
    cert: str
    key: str | None = None  # if it is not in `cert`


class ClusterOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    scheduler: str | None = None
    scheduler_file: str | None = None
    tls: Tls | None = None
    cluster_class: str | None = Field(default=None, alias="class")
    options: dict[str, Any] = Field(default={}, repr=False)  # for the class; may hold credentials
    workers: int | None = Field(default=None, ge=1)
    threads: int | None = Field(default=None, ge=1)  # for each local worker
    memory_limit: int | None = Field(default=None, ge=1)  # for each local worker
    dashboard_address: str = "127.0.0.1:0"
    min_workers: int = Field(default=1, ge=1)
    wait: float = Field(default=300, gt=0)  # seconds for workers to come, at the start or after losing all
    timeout: float = Field(default=30, gt=0)  # seconds for the scheduler to answer

    @field_validator("memory_limit", mode="before")
    @classmethod
    def _size(cls, value: Any) -> Any:
        from dask.utils import parse_bytes

        size = parse_bytes(value) if isinstance(value, str) else value
        if isinstance(size, int | float) and size < 2**20:  # Workers would restart until cluster.wait ends.
            raise ValueError('a bare number counts bytes; give a size such as "2GB"')
        return size

    @field_validator("dashboard_address")
    @classmethod
    def _address(cls, value: str) -> str:
        if not (match := re.fullmatch(r"(?:(\S*):)?([0-9]+)", value)) or int(match[2]) >= 2**16:
            raise ValueError('expected a host and a port, such as "127.0.0.1:8787"')
        return f"{match[1] or '127.0.0.1'}:{match[2]}"  # Without a host, Dask listens on every interface.

    @field_validator("wait", "timeout", mode="before")
    @classmethod
    def _duration(cls, value: Any) -> Any:
        from dask.utils import parse_timedelta

        try:
            return parse_timedelta(value) if isinstance(value, str) else value
        except (KeyError, IndexError):
            raise ValueError('expected seconds, or a duration such as "5m"') from None

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if sum(map(bool, (self.scheduler, self.scheduler_file, self.cluster_class))) > 1:
            raise ValueError("give only one of scheduler, scheduler_file and class")
        return self

    @property
    def is_external(self) -> bool:
        """Whether the cluster is already running, and outlives this process."""
        import dask

        if self.scheduler or self.scheduler_file:
            return True
        asks_for_own = self.cluster_class or self.workers or self.threads or self.memory_limit
        return not asks_for_own and bool(dask.config.get("scheduler-address", None))
