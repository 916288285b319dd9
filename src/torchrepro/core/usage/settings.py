"""Two things that a call depends on, and that may be chosen far from it: how processes start, and
which backend carries the collectives."""

from collections.abc import Iterable, Iterator

from torchrepro.core.usage.index import Found, Index
from torchrepro.core.usage.values import ABSENT, UNKNOWN, Value, either
from torchrepro.core.versions import python_order

_METHODS = {name: Value("constant", constant=name) for name in ("fork", "spawn", "forkserver")}
_MODULES = ("multiprocessing", "torch.multiprocessing")
_FORKS = "os.fork"
_SPAWNERS = ("torch.multiprocessing.spawn", "torch.multiprocessing.start_processes")
_STARTERS = (
    *(f"{module}.{name}" for module in _MODULES for name in ("Process", "Pool", "pool.Pool")),
    "concurrent.futures.ProcessPoolExecutor",
)
_CONTEXTS = "multiprocessing_context/mp_context/context/self"  # the arguments that may hold one


def process_starts(index: Index) -> Iterator[Found]:
    yield from _calls(index, (_FORKS, *_SPAWNERS, *_STARTERS))
    for found in _calls(index, (".Process", ".Pool")):
        if any(map(_is_context, found.site.argument("self").alternatives())):
            yield found


def start_method_of(found: Found, index: Index, python: str | None) -> Value:
    """fork, spawn or forkserver; or a choice of them, where the code does not say which."""
    if found in index.named(_FORKS):
        return _METHODS["fork"]
    if any(found in index.named(name) for name in _SPAWNERS):
        return _methods(found.site.argument("start_method/5"), _METHODS["spawn"])
    setters = _calls(index, [f"{module}.set_start_method" for module in _MODULES])
    usual = _usual_method(python)
    if chosen := _nearest(found, setters, index):
        usual = either(_methods(one.site.argument("method/0"), usual) for one in chosen)
    return _methods(found.site.argument(_CONTEXTS), usual)


def backend_of(found: Found, index: Index) -> Value:
    """That of the default group. A call that names another group may be on any backend."""
    starts = list(_calls(index, ["torch.distributed.init_process_group"]))
    chosen = [found] if found in starts else _nearest(found, starts, index)
    if not chosen or found.site.argument("group/process_group") is not ABSENT:
        return UNKNOWN
    return either(one.site.argument("backend/0") for one in chosen)


def _calls(index: Index, names: Iterable[str]) -> Iterator[Found]:
    return (found for name in names for found in index.named(name) if found.site.kind == "call")


def _nearest(found: Found, setters: Iterable[Found], index: Index) -> list[Found]:
    """Those in the same file, or else in the same program."""
    near = [one for one in setters if one.file in index.programs.around(found.file)]
    return [one for one in near if one.file == found.file] or near


def _usual_method(python: str | None) -> Value:
    if python is None:
        return either(_METHODS.values())
    return _METHODS["fork" if python_order(python) < python_order("3.14") else "forkserver"]


def _is_context(value: Value) -> bool:
    return any(name.endswith(".get_context") for name in value.names)


def _methods(given: Value, usual: Value) -> Value:
    """`given` is a method's name, a context, or the module itself."""
    methods = []
    for one in given.alternatives():
        if _is_context(one) and one.entries is not None:
            methods.append(_methods(one.entries.get("0", one.entries.get("method", ABSENT)), usual))
        elif one.kind == "constant":
            methods.append(_METHODS.get(str(one.constant), usual))
        else:
            methods.append(usual if one.kind == "reference" else either(_METHODS.values()))
    return either(methods)
