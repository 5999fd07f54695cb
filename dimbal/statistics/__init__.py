"""Exact summaries of a table, merged from its blocks."""
