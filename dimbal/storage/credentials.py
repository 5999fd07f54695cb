"""Hides the credentials in URLs and storage options from text that people will see."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# What Azure's URLs have before the `@` is the name of a container.
_CONTAINER = r"[a-z0-9-]+@\w+\.(?:dfs|blob)\.core\."
# A secret key may hold slashes, so a user part with a colon extends to its `@`.
_USER_PART = re.compile(rf"(?<=://)(?!{_CONTAINER})(?:[^\s/@:]*:(?!\d+/)[^\s@]*|[^\s/]*)(?:@[^\s/]*)?(?=@)")
_QUERY = re.compile(r"""(://[^\s?]*\?)([^\s=/'"]+=[^\s'"]*)""")
_SECRET_OPTION = re.compile("key|secret|token|pass|credential|auth|connection_string", re.IGNORECASE)


def redact(text: str) -> str:
    """The text with the user part and the query of each URL hidden."""
    return _QUERY.sub(r"\1***", _USER_PART.sub("***", text))


def without_secrets(text: str, options: Mapping[str, Any], url: str = "") -> str:
    """As `redact`, and without the credentials in `options` and `url`, wherever the text has them."""
    in_url = [part for user in _USER_PART.findall(url) for part in re.split("[:/@]", user)]
    queries = [query for _, query in _QUERY.findall(url)]
    for secret in sorted(filter(None, [*in_url, *queries, *_secrets(options)]), key=len, reverse=True):
        text = text.replace(secret, "***")
    return redact(text)


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and _SECRET_OPTION.search(name):
            yield value
