# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Inserting into a TorchScript graph at a node that was not found segfaults"
# area = "jit"
# reports = ["https://github.com/pytorch/pytorch/issues/146775"]
# user-error = true
# needs.api = ["torch.jit.script", "torch.Graph.insert_point_guard"]
# triggers = [".insert_point_guard(0 from .findNode) | .setInsertPoint(0 from .findNode)"]
# affected = [{}]
# warm = true
# workaround = "Check that findNode did not return None."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["insert_point_guard"]
# ///
"""findNode returns None if the graph has no such node. The report gives the symptom. The inferred cause
is that the binding turns None into a null Node pointer, which setInsertPoint follows.
"""

import sys

import torch


def double(values):
    return values + values


graph = torch.jit.script(double).graph
node = graph.findNode("aten::relu")
if "--workaround" in sys.argv and node is None:
    node = graph.return_node()
try:
    with graph.insert_point_guard(node):
        graph.insertConstant(1)
except TypeError as error:
    print("refused:", error)
