"""The networks' speed beside plain PyTorch: `python benchmarks/models.py [mlp embedding ...]`.

Each side runs in its own process, may use every core, and is timed after a short warm-up.
"""

import subprocess
import sys
import time

import numpy as np

# Rows, and how many times as fast as the plain loop dimbal should be.
CASES = {"mlp": (200_000, 2), "embedding": (100_000, 2), "lstm": (10_000, 1)}
COLUMNS, LEVELS, BATCH_SIZE, EPOCHS, REPEATS = 29, (3, 12, 150), 256, 2, 3


def make_data(kind, n_rows):
    random = np.random.default_rng(0)
    labels = (random.random(n_rows) < 0.1).astype(np.int16)
    numbers = (random.normal(size=(n_rows, COLUMNS)) + 0.4 * labels[:, None]).astype(np.float32)
    levels = LEVELS if kind == "embedding" else ()
    return numbers, random.integers(0, levels or 1, (n_rows, len(levels)), np.int32), labels


def with_dimbal(kind, numbers, codes, labels):
    from dimbal.engine import Constant, run
    from dimbal.engine.backends import Threads
    from dimbal.models import MODELS
    from dimbal.models.base import Training
    from dimbal.table.block import Block
    from dimbal.table.design import Design
    from dimbal.table.table import Table, rows_per_block

    n_rows, size = len(labels), rows_per_block(*numbers.shape)
    whole = Block(numbers, codes, labels, np.arange(n_rows))
    blocks = [whole.take(slice(start, start + size)) for start in range(0, n_rows, size)]
    counts = np.array([block.class_counts(2) for block in blocks])
    rows = Table([Constant(block) for block in blocks], counts, [0, 1], size, n_rows)
    model = MODELS[kind](epochs=EPOCHS, batch_size=BATCH_SIZE, device="cpu")
    run(model.train(Training(rows, Design(COLUMNS, LEVELS[: codes.shape[1]]), seed=0)), Threads())


def plainly(kind, numbers, codes, labels):
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    layers, forward = plain_network(kind)
    optimiser = torch.optim.Adam(layers.parameters(), amsgrad=kind == "embedding")
    columns = [torch.tensor(numbers), torch.tensor(labels).float()]
    columns += [torch.tensor(codes).long()] if kind == "embedding" else []
    for _ in range(EPOCHS):
        for batch, targets, *more in DataLoader(TensorDataset(*columns), BATCH_SIZE, shuffle=True):
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(
                forward(batch, *more)[:, 0], targets
            ).backward()
            optimiser.step()


def plain_network(kind):
    """dimbal's default network of this kind in stock layers, and the function that applies it."""
    import torch
    from torch import nn

    if kind == "mlp":
        layers = nn.Sequential(
            nn.Linear(COLUMNS, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1)
        )
        return layers, layers
    if kind == "lstm":
        lstm, output = nn.LSTM(1, 200, batch_first=True), nn.Linear(200, 1)
        return nn.ModuleList([lstm, output]), lambda numbers: output(lstm(numbers[:, :, None])[0][:, -1])
    tables = [nn.Embedding(levels + 1, min(50, (levels + 1) // 2)) for levels in LEVELS]
    norm, dropout, dense = nn.BatchNorm1d(COLUMNS), nn.Dropout(0.6), nn.Sequential()
    for n_in, n_out in (COLUMNS + sum(table.embedding_dim for table in tables), 100), (100, 70):
        dense.extend([nn.Linear(n_in, n_out), nn.ReLU(), nn.BatchNorm1d(n_out), nn.Dropout(0.3)])
    dense.append(nn.Linear(70, 1))

    def forward(numbers, codes):
        embedded = torch.cat([table(codes[:, i]) for i, table in enumerate(tables)], dim=1)
        return dense(torch.cat([norm(numbers), dropout(embedded)], dim=1))

    return nn.ModuleList([*tables, norm, dense]), forward


def seconds(side, kind):
    train = with_dimbal if side == "dimbal" else plainly
    train(kind, *make_data(kind, 1000))
    data, times = make_data(kind, CASES[kind][0]), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        train(kind, *data)
        times.append(time.perf_counter() - started)
    return np.median(times)


def main(kinds):
    print(f"{'model':<10}{'rows':>9}{'plain s':>9}{'dimbal s':>10}{'ratio':>7}{'target':>8}")
    for kind in kinds:
        plain, ours = (
            float(subprocess.check_output([sys.executable, __file__, "--side", side, kind]))
            for side in ("plain", "dimbal")
        )
        n_rows, target = CASES[kind]
        print(f"{kind:<10}{n_rows:>9,}{plain:>9.2f}{ours:>10.2f}{plain / ours:>7.2f}{target:>8}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        print(seconds(*sys.argv[2:]))
    else:
        main(sys.argv[1:] or CASES)
