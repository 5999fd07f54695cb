"""What several tests look up in a run or its page."""


def winner_of(run):
    return next(one for one in run.metrics["candidates"] if one["name"] == run.best)


def tiles(page):
    return dict(text.split("\n", 1) for text in page.locator(".tiles > div").all_inner_texts())
