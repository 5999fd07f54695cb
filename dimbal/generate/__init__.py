"""Believable card transactions, for trying dimbal without data of one's own."""

from dimbal.generate.lake import generate

__all__ = ["generate"]
