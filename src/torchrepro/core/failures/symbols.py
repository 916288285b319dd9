"""Native symbols, cut down to what stays the same from build to build."""

import re

OPENMP = re.compile(r"^lib[gi]?omp")  # the libraries that run parallel regions


def short_name(symbol: str) -> str:
    """A C++ symbol without its return type, templates, arguments and compiler suffixes."""
    name = symbol.replace("(anonymous namespace)::", "").split("@")[0]
    name = re.sub(r"operator(<<|>>|<=?|>=?|->)", "operator_", name)  # these are no brackets
    for brackets in (r"<[^<>]*>", r"\([^()]*\)", r"\{[^{}]*\}", r"\[[^\[\]]*\]"):
        count = 1
        while count:
            name, count = re.subn(brackets, "", name)
    words = re.sub(r" (const|&+)", "", name).split()
    name = re.sub(r"(::)+(operator|_FUN)?$|\.(cold|isra|part|constprop).*", "", "".join(words[-1:]))
    # glibc picks a string routine to suit the processor.
    return re.sub(r"^__(\w+?)_(sse|ssse|avx|evex|erms|asimd).*", r"\1", name)
