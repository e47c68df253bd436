import numpy as np
import onnxruntime
import torch
from torch import nn

from psrvet.training.export import to_onnx


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten())

    def forward(self, panel, offset):
        return self.layers(panel).sum(1) + offset, offset * 2


def test_the_graph_equals_the_net_at_any_batch_size_and_names_no_path(capfd):
    net = TwoInputs()
    example = {"panel": torch.zeros(1, 1, 5, 5), "offset": torch.zeros(1)}
    graph = to_onnx(net, example, ["decision", "other"])
    assert net.training
    assert b".py" not in graph
    assert tuple(capfd.readouterr()) == ("", "")
    session = onnxruntime.InferenceSession(graph)
    for rows in (1, 7):
        panel, offset = torch.randn(rows, 1, 5, 5), torch.randn(rows)
        (found,) = session.run(["decision"], {"panel": panel.numpy(), "offset": offset.numpy()})
        np.testing.assert_allclose(found, net.eval()(panel, offset)[0].detach(), atol=1e-5)
