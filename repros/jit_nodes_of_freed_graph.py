# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Listing the nodes of a traced module's inlined graph reads the freed graph"
# area = "jit"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/50454",
#   "https://github.com/pytorch/pytorch/issues/51100",
# ]
# fixes = ["https://github.com/pytorch/pytorch/pull/51951"]
# needs.api = ["torch.jit.trace"]
# triggers = [".nodes(self=.inlined_graph)"]
# only-if = "no variable holds the graph"
# affected = [{ fixed = "1.9.0" }]
# warm = true
# workaround = "Keep the graph in a variable for as long as its nodes are in use."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = [".nodes()"]
# ///
"""inlined_graph makes a new graph each time it is read. On affected builds the iterator over its nodes
does not keep it alive, so the graph is freed before the first node is taken.
"""

import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
traced = torch.jit.trace(model, torch.ones(2))
if "--workaround" in sys.argv:
    graph = traced.inlined_graph
    lines = [str(node) for node in graph.nodes()]
else:
    lines = [str(node) for node in traced.inlined_graph.nodes()]
assert any("relu" in line for line in lines)
