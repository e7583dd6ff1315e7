import copy

import pytest
import torch

from qcade.agents.deep import descent


@pytest.mark.parametrize("options", [{}, {"betas": (0.5, 0.9), "eps": 0.1}, {"weight_decay": 0.3}])
def test_a_step_equals_adams_own(options):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(3, 2), torch.randn(5, 3)
    results = []
    for module, step in ((copy.deepcopy(layer), descent.step), (layer, torch.optim.Adam.step)):
        optimizer = torch.optim.Adam(module.parameters(), 0.1, fused=True, **options)
        for _ in range(5):
            optimizer.zero_grad()
            module(x).square().sum().backward()
            step(optimizer)
        results.append([module.state_dict(), optimizer.state_dict()["state"]])
    torch.testing.assert_close(*results, rtol=0, atol=0)
