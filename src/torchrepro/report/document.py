"""Fills a template, so that foreign text stays text and the page loads nothing."""

import base64
import hashlib
import json
import re
from importlib import resources

import jinja2
from markupsafe import Markup

from torchrepro.core.text import counted, printable
from torchrepro.report import wording


def document(name: str, **values: object) -> str:
    """Render NAME.html, with the shared style and scripts and then its own.

    A name is that of a file in templates/, or PACKAGE/FILE for one that a command keeps.
    """
    style = "".join(map(_asset, ("page.css", "map.css", f"{name}.css")))
    script = "".join(map(_asset, ("page.js", "map.js", f"{name}.js")))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.tests["link"] = wording.is_link
    environment.filters |= {"counted": counted, "embedded": _embedded, "shortened": _shortened}
    environment.globals["wording"] = wording
    page = environment.get_template(f"{name}.html").render(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none';"
        f" style-src {_hash(style)}; script-src {_hash(script)}",
        **values,
    )
    # A CI runner obeys these in a log. As entities, they are still shown and copied as they were.
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1&#58;", page).replace("##", "#&#35;")


def _shortened(url: str) -> str:
    plain = url.removeprefix("https://").removeprefix("github.com/")
    return re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30}\b", r"\1", plain)


def _embedded(data: object) -> Markup:
    """On one line, and with nothing that ends a script element or that a CI runner obeys."""
    text = json.dumps(data, separators=(",", ":"))
    return Markup(text.replace("<", r"\u003c").replace("##", r"#\u0023"))


def _asset(name: str) -> str:
    package, _, file = name.rpartition("/")
    folder = resources.files(package) if package else resources.files(__package__) / "templates"
    return (folder / file).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
