"""Finds, in a repro's syntax tree, the ways in which it could fake its failure."""

import ast

# Under whatever name they are reached, these end the process or tell the version.
FORBIDDEN = {
    *("os.abort", "os.kill", "os.killpg", "posix.abort", "posix.kill"),
    *("signal.raise_signal", "signal.pthread_kill", "signal.alarm", "signal.setitimer"),
    *("faulthandler", "ctypes.string_at", "ctypes.memmove", "ctypes.memset"),
    *("torch.version", "torch.torch_version", "sys.version", "sys.hexversion"),
    *("platform", "importlib.metadata"),
}
# On any object, since a C library or a fetched module has no name of its own.
FORBIDDEN_ATTRIBUTES = {"__version__", "version_info", "abort", "raise_signal", "alarm", "raise"}
# What these run or import cannot be read from the tree.
OPAQUE = {"eval", "exec", "__import__"}


def fakery_in(source):
    tree = ast.parse(source)
    aliases = _aliases(tree)
    found = set()
    for node in ast.walk(tree):
        for name in _names(node, aliases):
            parts = name.split(".")
            prefixes = {".".join(parts[:count]) for count in range(1, len(parts) + 1)}
            is_attribute = len(parts) > 1 and parts[-1] in FORBIDDEN_ATTRIBUTES
            if prefixes & FORBIDDEN or is_attribute or name in OPAQUE or parts[-1] == "*":
                found.add(name)
    return found


def _aliases(tree):
    aliases = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            aliases |= {name.asname: name.name for name in node.names if name.asname}
        elif isinstance(node, ast.ImportFrom):
            aliases |= {n.asname or n.name: f"{node.module}.{n.name}" for n in node.names}
        elif isinstance(node, ast.Assign) and (value := _dotted(node.value, aliases)):
            aliases |= {target.id: value for target in node.targets if isinstance(target, ast.Name)}
    return aliases


def _names(node, aliases):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{name.name}" for name in node.names]
    return filter(None, [_dotted(node, aliases)])


def _dotted(node, aliases):
    """The full name that an expression reaches, with `?` for an object that has none."""
    match node:
        case ast.Name(name):
            return aliases.get(name, name)
        case ast.Attribute(owner, name) | ast.Call(
            ast.Name("getattr"), [owner, ast.Constant(name), *_]
        ):
            return f"{_dotted(owner, aliases) or '?'}.{name}"
        case ast.Call(function, [ast.Constant(str(name))]):
            return name if _dotted(function, aliases) == "importlib.import_module" else None
    return None
