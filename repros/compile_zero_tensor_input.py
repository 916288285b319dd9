# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A compiled function segfaults on a gradient that autograd knows to be zero"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/197067"]
# needs.api = ["torch.compile"]
# needs.programs = ["g++"]
# timeout = 120
# triggers = [
#     "torch.compile(backend!=eager/aot_eager/cudagraphs, not disable)",
#     """.sgn() | torch.sgn() | torch.autograd.forward_ad() | torch.func.jvp()
#        | torch.func.jacfwd() in file""",
# ]
# only-if = "a gradient that is zero everywhere goes into the compiled function"
# affected = [{}]
# warm = true
# workaround = "Clone the gradient before passing it to the compiled function."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["compiled(gradient)"]
# ///
"""For a gradient that is zero everywhere, such as that of sgn, autograd returns a ZeroTensor, which
has a shape but no memory. Eager ops know this. The C++ kernel that Inductor generates does not,
and reads through the null data pointer.
"""

import importlib
import os
import sys

import torch

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
try:
    compiled = torch.compile(lambda values: values + 1)
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

# Only for speed: one small kernel needs no probes for vector units and no precompiled headers.
config = importlib.import_module("torch._inductor.config")
for section, name in ((config.cpp, "vec_isa_ok"), (config, "cpp_cache_precompile_headers")):
    if hasattr(section, name):
        setattr(section, name, False)

weight = torch.ones(3, requires_grad=True)
(gradient,) = torch.autograd.grad(weight.sgn().sum(), weight)
if "--workaround" in sys.argv:
    gradient = gradient.clone()
try:
    result = compiled(gradient)
except torch._dynamo.exc.TorchDynamoException as error:  # No C++ compiler, for example.
    print("could not compile:", repr(error))
    sys.exit(77)
assert result.tolist() == [1, 1, 1]
