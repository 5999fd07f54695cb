"""Files on local disk or at an fsspec URL, with credentials kept hidden."""

from dimbal.storage.credentials import redact, without_secrets
from dimbal.storage.disk import draft_name, is_draft
from dimbal.storage.location import Location
from dimbal.storage.stamp import Stamp

__all__ = ["Location", "Stamp", "draft_name", "is_draft", "redact", "without_secrets"]
