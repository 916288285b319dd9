# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A quantized tensor that went through a queue hits an internal assert"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/163052", "https://github.com/huggingface/sentence-transformers/issues/1342"]
# own-trigger = true
# needs.api = ["torch.quantize_per_tensor"]
# triggers = [
#     """.put(* from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)
#        | .put_nowait(* from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)
#        | .map(* from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)
#        | .submit(* from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)
#        | .apply_async(* from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)
#        | <process>(<start>!=fork, * from torch.quantize_per_tensor/torch.quantize_per_channel/torch.quantization/torch.ao.quantization)""",
#     """torch.multiprocessing() | multiprocessing()
#        | concurrent.futures.ProcessPoolExecutor() in file""",
# ]
# affected = [{ introduced = "1.12.0" }]
# warm = true
# workaround = "Send the bytes of torch.save, and load them on the other side."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*UnknownQuantizer"
# ///
"""Tensors go to other processes as a storage with sizes and strides. That leaves out the scale and
zero point of a quantized one, which arrives with a placeholder for its quantizer and asserts on
first use. The reports send whole quantized models to a pool; this sends one weight.
"""

import io
import sys

import torch
import torch.multiprocessing

weight = torch.quantize_per_tensor(torch.ones(2, 2), 0.5, 0, torch.qint8)
queue = torch.multiprocessing.get_context("fork").SimpleQueue()
try:
    if "--workaround" in sys.argv:
        saved = io.BytesIO()
        torch.save(weight, saved)
        queue.put(saved.getvalue())
        received = torch.load(io.BytesIO(queue.get()))
    else:
        queue.put(weight)
        received = queue.get()
except RuntimeError as error:
    if "QuantizedCPU" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", str(error)[:100])
else:
    received.dequantize()
