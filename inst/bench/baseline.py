"""The stated baseline: Fong and Xu's recipe in plain PyTorch, with autograd and nothing tuned."""

import time

import numpy as np
import torch
from torch import Tensor, nn

EPOCHS = 10_000
UNITS = 100


class Stage(nn.Module):
    def __init__(self, p: int, n_earlier: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(p, UNITS), nn.Tanh(), nn.Linear(UNITS, 1))
        self.inner, self.outer = nn.Linear(1 + n_earlier, UNITS), nn.Linear(UNITS, p)

    def forward(self, y: Tensor, earlier: Tensor) -> Tensor:
        code = self.encoder(y)
        units = torch.tanh(self.inner(torch.hstack([code, earlier])))
        error = nn.functional.mse_loss(self.outer(units), y)
        covariances = ((code - code.mean()) * earlier).mean(0)
        if earlier.shape[1] == 0:
            low, high = (float(end) for end in code.detach().aminmax())
            units = torch.tanh(self.inner(torch.linspace(low, high, 2 * len(y), device=y.device).unsqueeze(1)))
        slopes = nn.functional.linear((1 - units**2) * self.inner.weight[:, 0], self.outer.weight)
        return error + 10 * torch.relu(-slopes).mean() + covariances.abs().sum()


def seconds(values: np.ndarray, m: int, device: str = "cpu", epochs: int | None = None) -> float:
    """A full fit's time, scaled up from a few epochs on at most 50,000 rows: the cost is linear in both."""
    y = torch.as_tensor(values[:50_000], dtype=torch.float32, device=device)
    epochs, earlier, spent = epochs or max(3, min(300, 10**6 // y.numel())), y[:, :0], 0.0
    for j in range(m):
        stage = Stage(y.shape[1], j).to(device)
        optimiser = torch.optim.Adam(stage.parameters(), lr=1e-4)
        for epoch in range(1 + epochs):
            if epoch == 1:  # the first pays for one-off allocations
                start = time.perf_counter()
            optimiser.zero_grad()
            (loss := stage(y, earlier)).backward()
            optimiser.step()
        loss.item()
        spent += time.perf_counter() - start
        earlier = torch.hstack([earlier, stage.encoder(y).detach()])
    return spent * EPOCHS / epochs * len(values) / len(y)
