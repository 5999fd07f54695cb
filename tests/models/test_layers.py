import copy

import numpy as np
import pytest
import torch

from dimbal.models.network_layers import Architecture
from dimbal.models.network_loop import FlatAdam
from dimbal.table.design import Design


def test_the_lstm_gives_what_pytorchs_own_layer_does():
    network = Architecture("lstm", {"hidden_size": 8, "num_layers": 2}, Design(5), 1).build(
        np.random.default_rng(0)
    )
    features = torch.linspace(-2, 2, 35).reshape(7, 5)
    torch.testing.assert_close(network(features), network.output(network.lstm(features.T[:, :, None])[0][-1]))


@pytest.mark.parametrize("amsgrad", [False, True])
def test_flat_adam_takes_the_steps_of_pytorchs_own_optimiser(amsgrad):
    ours = Architecture("lstm", {"hidden_size": 4, "num_layers": 2}, Design(3), 1).build(None)
    theirs, features = copy.deepcopy(ours), torch.linspace(-2, 2, 21).reshape(7, 3)
    shared = {"weight_decay": 0.1, "amsgrad": amsgrad}
    flat = FlatAdam(list(ours.parameters()), [], {"learning_rate": 0.05, **shared})
    plain = torch.optim.Adam(theirs.parameters(), lr=0.05, **shared)
    for _ in range(5):
        flat.step((ours(features) - 1).square().sum())
        plain.zero_grad()
        (theirs(features) - 1).square().sum().backward()
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)
