# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "torchrun segfaults in the c10d rendezvous on Python 3.12"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/125990"]
# fixes = ["https://github.com/pytorch/pytorch/pull/128212"]
# same-cause-as = "compare_set_without_gil"
# needs.api = ["torch.distributed.run"]
# triggers = [
#     """torch.distributed.run() | torch.distributed.launcher()
#        | torch.distributed.init_process_group()""",
# ]
# only-if = "torchrun starts it with the c10d rendezvous"
# affected = [{ introduced = "2.2.0", fixed = "2.4.0", python = ">=3.12" }]
# masked = [
#   { introduced = "1.11.0", fixed = "1.12.0", python = "==3.10.*", by = "store_get_without_gil" },
#   { introduced = "1.13.0", fixed = "2.0.0", python = ">=3.11", by = "torchrun raises at its start" },
# ]
# env = { RES_OPTIONS = "" }  # torchrun connects to this machine by its name
# warm = true
# workaround = "Use the static rendezvous (--master_addr and --master_port)."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# native = ["PyBytes_FromStringAndSize"]
# python = ["compare_set"]
# ///
"""torchrun dies before it starts the user's program.

The c10d rendezvous writes its state with Store.compare_set, which made its result without the
GIL. The program launched here is `true`, so nothing but the launcher is tested.
"""

import socket
import sys

from torch.distributed.run import main as torchrun

with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
if "--workaround" in sys.argv:
    rendezvous = ["--master_addr=127.0.0.1", f"--master_port={port}"]
else:
    rendezvous = ["--rdzv_backend=c10d", f"--rdzv_endpoint=127.0.0.1:{port}", "--rdzv_id=repro"]
torchrun([*rendezvous, "--nnodes=1", "--monitor_interval=0.1", "--no_python", "true"])
