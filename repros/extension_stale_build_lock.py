# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Loading a C++ extension waits for ever on the lock file of a killed build"
# area = "import"
# reports = ["https://github.com/pytorch/pytorch/issues/189245"]
# fixes = ["https://github.com/pytorch/pytorch/pull/190543"]
# needs.compiler = true
# needs.programs = ["ninja"]
# triggers = ["torch.utils.cpp_extension.load() | torch.utils.cpp_extension.load_inline()"]
# only-if = "an earlier build was killed"
# affected = [{ fixed = "2.14.0" }]
# timeout = 8
# slow = true
# warm = true
# workaround = "Delete the file named lock from the build folder, once no build is running."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["baton.wait"]
# ///
"""The first process to build an extension creates a lock file, and the others sleep until it is
gone. A builder that is killed never removes it, so every later run waits silently. The script
leaves the same empty file behind instead of killing a build.
"""

import sys
import tempfile
from pathlib import Path

try:
    from torch.utils.cpp_extension import load
except ImportError as error:
    if not any(name in str(error) for name in ("setuptools", "pkg_resources")):
        raise
    print("this torch has no usable setuptools")
    sys.exit(77)

with tempfile.TemporaryDirectory() as folder:
    source, lock = Path(folder, "answer.cpp"), Path(folder, "lock")
    source.write_text("int answer() { return 42; }\n")
    lock.touch()
    if "--workaround" in sys.argv:
        lock.unlink()
    load("answer", [str(source)], build_directory=folder, is_python_module=False)
