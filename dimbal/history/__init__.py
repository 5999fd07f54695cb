"""Features from the earlier rows of each card or merchant. See docs/history.md.

`options` and `recipe` say what to compute. `encoding` and `statistics` compute it for rows in memory.
`features` does so for any number of rows, with `survey`, `shards` and `exchange`. `stored` keeps the result.
"""
