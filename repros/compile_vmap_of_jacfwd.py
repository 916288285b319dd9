# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Compiling vmap of jacfwd hits an internal assert about inference mode"
# area = "compile"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/151196",
#   "https://github.com/pytorch/pytorch/issues/160508",
# ]
# own-trigger = true
# needs.api = ["torch.compile", "torch.func.jacfwd"]
# timeout = 60
# triggers = [
#     "torch.compile(backend!=eager, not disable)",
#     "torch.func.jacfwd() | torch.func.jvp() | torch.func.hessian()",
#     "torch.func.vmap() | torch.vmap() | torch.func.hessian()",
# ]
# only-if = "the forward derivative is inside the compiled function"
# affected = [{ introduced = "2.6.0" }]
# warm = true
# workaround = "Use jacrev in place of jacfwd, or do not compile the function."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "InferenceMode::is_enabled\\(\\) && .* INTERNAL ASSERT FAILED"
# ///
"""The reports compile per-sample forward derivatives, which work in eager mode. Autograd's dispatch
key should handle the ops that make and unpack dual tensors. Under torch.compile they reach the
stubs below it, which are meant for inference mode alone and assert. That much is from the assert's
text; the reports do not say why the key is skipped. On 2.16.0 with Python 3.14 it depends on when
garbage is collected, and failed 1 time in 64, so the collector is turned off.
"""

import gc
import sys

import torch


def wave(time, position):
    return (position * time).sin() * 2.0


gc.disable()
jacobian = torch.func.jacrev if "--workaround" in sys.argv else torch.func.jacfwd
velocity = torch.func.vmap(jacobian(wave))
try:
    compiled = torch.compile(velocity, backend="aot_eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

times, positions = torch.ones(3), torch.ones(3, 2)
try:
    result = compiled(times, positions)
except torch._dynamo.exc.TorchDynamoException as error:
    if "INTERNAL ASSERT" in str(error):
        raise
    print("this torch has no way to compile this:", repr(error))
    sys.exit(77)
assert torch.allclose(result, velocity(times, positions))
