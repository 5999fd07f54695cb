"""Realistic synthetic card transactions, for trying dimbal without real data."""

from dimbal.generate.writing import generate

__all__ = ["generate"]
