"""The yardstick for speed: the paper's method as one ordinary PyTorch network per target."""

import numpy as np
import torch
from torch import nn

from tcdf.discovery.paper.attention import threshold


class PlainNetwork(nn.Module):
    def __init__(self, channels, kernel_size, hidden_layers, dilation):
        super().__init__()
        self.attention = nn.Parameter(torch.ones(channels, 1))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(channels, channels, kernel_size, dilation=dilation**layer, groups=channels)
            for layer in range(hidden_layers + 1)
        )
        self.activations = nn.ModuleList(nn.PReLU(channels) for _ in self.convolutions)
        self.pointwise = nn.Conv1d(channels, 1, 1)
        for convolution in (*self.convolutions, self.pointwise):
            nn.init.normal_(convolution.weight, 0, 0.1)

    def forward(self, series):
        signal = series * self.attention.softmax(0)
        for layer, (convolution, activation) in enumerate(
            zip(self.convolutions, self.activations, strict=True)
        ):
            reach = (convolution.kernel_size[0] - 1) * convolution.dilation[0]
            output = convolution(nn.functional.pad(signal, (reach, 0)))
            signal = activation(output + signal if layer else output)
        return self.pointwise(signal)[0, 0]


def causes_of(values, target, epochs, hidden_layers, device="cpu", kernel_size=4, dilation=4):
    """Train one network on standardised (series, rows) values, and validate its candidates by PIVM."""
    series = torch.tensor(values, dtype=torch.float32, device=device)[None]
    observed = series[0, target].clone()
    series[0, target] = nn.functional.pad(observed[:-1], (1, 0))
    network = PlainNetwork(len(values), kernel_size, hidden_layers, dilation).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    losses = []
    for _ in range(epochs):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(network(series), observed)
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())

    attention = network.attention.detach().cpu().numpy().ravel()
    causes = []
    with torch.no_grad():
        for cause in np.flatnonzero(attention >= threshold(attention, 0.5)):
            permuted = series.clone()
            permuted[0, cause] = series[0, cause, torch.randperm(len(observed))]
            loss = nn.functional.mse_loss(network(permuted), observed)
            if losses[0] - loss <= 0.8 * (losses[0] - losses[-1]):
                causes.append(int(cause))
    return causes
