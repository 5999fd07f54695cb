"""What state a run is in. `dimbal status` and the dashboard page both ask here.

A state is a dict. Its `state` is running, finished, failed, cancelled, interrupted or dead.
"""

from collections.abc import Mapping
from typing import Any

from dimbal.errors import DimbalError, GateError
from dimbal.interrupts import Interrupted
from dimbal.storage import redact

State = dict[str, Any]

BEAT_SECONDS = 2.0
SILENT_SECONDS = 30.0


class Cancelled(DimbalError):
    exit_code = 143  # as if by SIGTERM


def finished(verdict: str, gate: Mapping[str, Any] | None) -> State:
    """`gate` is as in the manifest."""
    reasons = [check["message"] for check in gate["checks"] if not check["passed"]] if gate else []
    summary = gate.get("summary") if gate and gate["passed"] else None  # Format 1 has none.
    return {
        "state": "finished",
        "exit_code": GateError.exit_code if gate and not gate["passed"] else 0,
        "gate": gate and ("passed" if gate["passed"] else "failed"),
        "gate_reason": "; ".join(reasons) or summary,
        "message": verdict,
    }


def stopped_by(error: BaseException) -> State:
    state = "failed" if isinstance(error, Exception) else "interrupted"
    is_ours = isinstance(error, DimbalError | Interrupted)
    return {
        "state": "cancelled" if isinstance(error, Cancelled) else state,
        "message": redact(str(error) if is_ours else f"{type(error).__name__}: {error}".rstrip(": ")),
        "exit_code": getattr(error, "exit_code", 1),
    }


def current(reported: State, silence: float, is_gone: bool) -> State:
    """The state that the run last reported, `silence` seconds ago, unless it has died since."""
    if reported["state"] == "running" and (is_gone or silence > SILENT_SECONDS):
        message = "Its process is gone or silent. The same command resumes it."
        return reported | {"state": "dead", "message": message}
    return reported
