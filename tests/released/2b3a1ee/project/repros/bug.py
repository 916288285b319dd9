# /// script
# [tool.torchrepro]
# title = "work() reads through a null pointer"
# area = "ours"
# affected = [{introduced = "2.5.0"}]
# triggers = "torch.work"
# slow = false
# masked = [{version = "2.3.0", by = "an earlier crash"}]
# parameters.n = {min = 1, max = 2}
# signatures = [{outcome = "crash", signal = "SIGSEGV", phase = "run"}]
# ///
import torch
torch.work()
