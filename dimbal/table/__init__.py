"""The data model: blocks of rows, and tables of lazy blocks."""
