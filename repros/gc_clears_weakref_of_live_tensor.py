# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "The garbage collector clears weak references to a tensor that is still alive"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/145253"]
# triggers = ["weakref.ref(0 from torch/.grad) | torch.utils.weak()"]
# only-if = "only C++ and a dead cycle hold the tensor"
# affected = [{ fixed = "2.10.0" }]
# warm = true
# workaround = "Hold a strong Python reference to the tensor while weak ones are in use."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "weak reference to a live gradient was cleared"
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# native = ["THPVariable_subclass_dealloc"]
# ///
"""A tensor's Python object is kept while C++ owns the tensor, by reviving it as it is about to be
freed. When its last Python reference is in a dead cycle, the collector has cleared its weak
references by then. Entries vanish from weak dictionaries although the tensor lives on.
"""

import gc
import sys
import weakref

import torch

parameter = torch.zeros(3, requires_grad=True)
parameter.grad = torch.ones(3)
reference = weakref.ref(parameter.grad)
if reference() is None:
    print("this torch has no way to keep the Python object of a tensor that only C++ owns")
    sys.exit(77)

kept = parameter.grad if "--workaround" in sys.argv else None
cycle = {"gradient": parameter.grad}
cycle["self"] = cycle
del cycle
gc.collect()
assert reference() is parameter.grad, "the weak reference to a live gradient was cleared"
