# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A Store written in Python is collected while its group still uses it"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/115977"]
# backends = ["gloo", "nccl"]
# unconfirmed-backends = ["nccl"]
# triggers = ["torch.distributed.init_process_group(store)", "torch.distributed.Store"]
# only-if = "nothing in Python keeps the store"
# affected = [{ introduced = "2.0.0" }]
# warm = true
# workaround = "Keep a reference to the store for as long as the group lives."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# message = 'fn INTERNAL ASSERT FAILED at .*c10d/init\.cpp'
# phase = "run"
# ///
"""init_process_group(store=...) keeps only the C++ half of a Python subclass of Store.

Once the Python half is collected, the next call into the store finds no override.
"""

import argparse
import gc

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--backend", default="gloo")
parser.add_argument("--workaround", action="store_true")
options = parser.parse_args()


class DictStore(dist.Store):
    def __init__(self):
        super().__init__()
        self.values = {}

    def set(self, key, value):
        self.values[key] = bytes(value)

    def get(self, key):
        return self.values[key]

    def add(self, key, amount):
        total = int(self.values.get(key, 0)) + amount
        self.values[key] = b"%d" % total
        return total

    def wait(self, keys, timeout=None):
        pass  # one rank has nobody to wait for

    def check(self, keys):
        return all(key in self.values for key in keys)


def set_up():
    store = DictStore()
    dist.init_process_group(options.backend, store=store, rank=0, world_size=1)
    return store if options.workaround else None


if options.backend == "nccl" and not torch.cuda.is_available():
    print("needs a GPU")
    raise SystemExit(77)
kept = set_up()
gc.collect()
dist.barrier(dist.new_group([0]))
dist.destroy_process_group()
