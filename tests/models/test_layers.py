import numpy as np
import torch

from dimbal.models.network_layers import Shape
from dimbal.table.design import Design


def test_the_lstm_gives_what_pytorchs_own_layer_does():
    network = Shape("lstm", {"hidden_size": 8, "num_layers": 2}, Design(5), 1).build(np.random.default_rng(0))
    features = torch.linspace(-2, 2, 35).reshape(7, 5)
    torch.testing.assert_close(network(features), network.output(network.lstm(features.T[:, :, None])[0][-1]))
