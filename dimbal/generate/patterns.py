"""Patterns of honest and fraudulent payments. They overlap, so that no one column reveals the label."""

from dataclasses import dataclass

CHANNELS = ("chip", "contactless", "online", "swipe")
CATEGORIES = {  # share of payments, and price relative to the card's usual one
    "grocery": (26, 1.0),
    "restaurant": (18, 0.7),
    "fuel": (10, 1.2),
    "transport": (10, 0.4),
    "clothing": (8, 1.5),
    "pharmacy": (6, 0.6),
    "digital_goods": (6, 0.4),
    "entertainment": (5, 0.9),
    "utilities": (4, 2.0),
    "electronics": (3, 3.0),
    "travel": (3, 4.0),
    "jewellery": (1, 4.0),
}


@dataclass(frozen=True)
class Pattern:
    name: str
    share: float  # of the honest payments, or of the compromised cards
    channels: tuple[float, ...] = (35, 35, 26, 4)  # a weight for each of CHANNELS
    favours: tuple[str, ...] = ()  # merchant categories
    amount: float = 1.0  # times the card's usual
    distance: float = 1.0  # times the card's usual
    burst: float = 0.0  # extra payments in the last hour
    declines: float = 0.03  # in the last day
    new_merchant: float = 0.15  # chance
    trust: float = 2.0  # log-odds that the device is the holder's


_ONLINE = (0, 0, 1, 0)

HONEST = (
    Pattern("everyday", 0.89),
    Pattern("trip", 0.04, favours=("restaurant", "travel"), distance=80, new_merchant=0.8, declines=0.1),
    Pattern("shopping spree", 0.03, favours=("clothing",), amount=1.4, burst=1.5, new_merchant=0.5),
    Pattern("big purchase", 0.02, favours=("electronics", "travel"), amount=3.5, new_merchant=0.6),
    Pattern("new phone", 0.02, _ONLINE, ("digital_goods",), declines=0.4, trust=-0.3),
)
FRAUDS = (
    Pattern(
        "card testing",
        0.25,
        _ONLINE,
        ("digital_goods",),
        0.1,
        burst=2.2,
        declines=1.0,
        new_merchant=0.9,
        trust=0,
    ),
    Pattern(
        "account takeover",
        0.3,
        _ONLINE,
        ("electronics", "jewellery"),
        3.0,
        declines=0.3,
        new_merchant=0.9,
        trust=-0.8,
    ),
    Pattern("cloned card", 0.2, (1, 0, 0, 9), ("fuel",), 2.0, distance=40, burst=0.8, new_merchant=0.9),
    Pattern(
        "stolen card",
        0.17,
        (0, 1, 0, 0),
        ("transport",),
        0.6,
        distance=3,
        burst=2.5,
        declines=0.5,
        new_merchant=0.9,
    ),
    Pattern("holder's own", 0.08, amount=1.5),
)
# A share of all frauds. They look like everyday payments, so only the merchant's earlier labels reveal them.
COMPROMISED_MERCHANT = Pattern("compromised merchant", 0.25)
