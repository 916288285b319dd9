# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Summing a batch of CSR matrices over a dimension hits an internal assert"
# area = "sparse"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/131318",
#   "https://github.com/pytorch/pytorch/pull/189579",
# ]
# needs.api = ["torch.Tensor.to_sparse_csr"]
# triggers = [
#     """.sum(self from .to_sparse_csr/torch.sparse_csr_tensor without .to_dense/.values, dim/0!=None)
#        | torch.sum(0 from .to_sparse_csr/torch.sparse_csr_tensor without .to_dense/.values, dim/1!=None)""",
# ]
# only-if = "the tensor has a batch dimension"
# affected = [{ introduced = "2.1.0" }]
# warm = true
# workaround = "Convert to the COO layout, and sum with torch.sparse.sum."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "input_dim == 2 ?INTERNAL ASSERT"
# python = ["keepdim=True"]
# ///
"""The CSR layout allows batch dimensions, but its reductions are written for one matrix, and assert
that the input has two dimensions instead of refusing it.
"""

import sys

import torch

dense = torch.ones(2, 3, 3)
try:
    batch = dense.to_sparse_csr()
except RuntimeError:
    print("this torch has no batches of CSR matrices")
    sys.exit(77)

if "--workaround" in sys.argv:
    torch.sparse.sum(batch.to_dense().to_sparse(), dim=1)
else:
    try:
        batch.sum(dim=1, keepdim=True)
    except RuntimeError as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        print("refused:", str(error)[:200])
