"""Listing the wheels that a source has."""

import contextlib
import functools
import hashlib
import json
import ssl
import time
from pathlib import Path
from typing import TYPE_CHECKING

from torchrepro.builds.conda.tools import Tools
from torchrepro.builds.index.mirror import Mirror
from torchrepro.builds.index.sources import Source
from torchrepro.builds.index.wheels import CondaTorch, Wheel, filename_in
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import redact, without_login
from torchrepro.files import write_text

if TYPE_CHECKING:  # imported where needed: a run from the cache should not pay for HTTP
    import httpx2

_RETRIES = 2
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


@functools.cache
def _trusting(bundle: str | None) -> ssl.SSLContext:
    """Loading certificates takes longer than a request, so it is done once."""
    import httpx2

    return ssl.create_default_context(cafile=bundle) if bundle else httpx2.create_ssl_context()


class Index:
    """Remembers torch's listings on disk, so that a pinned version needs no network."""

    def __init__(self, mirror: Mirror, folder: Path, tools: Tools) -> None:
        self._tools = tools
        self._mirror = mirror
        self._folder = folder
        self._fetched: dict[tuple[Source, str], list[Wheel] | BuildError] = {}

    def url_of(self, source: Source) -> str:
        from unearth import PackageFinder

        return source.url or self._mirror.url or PackageFinder().sources[0]["url"]

    def identity(self, source: Source) -> str:
        """Names a source whatever today's credentials are."""
        address = str(source.channel or source.folder or source.url or self._mirror.url or "")
        return without_login(redact(address)).rstrip("/")

    def remembered(self, source: Source) -> list[Wheel]:
        """List the torch wheels that are known without the network."""
        if source.folder or (source, "torch") in self._fetched:
            return self.wheels(source)
        try:
            kind = CondaTorch if source.channel else Wheel
            wheels = [kind(*facts) for facts in json.loads(self._memo(source).read_text())]
            return [wheel for wheel in wheels if wheel.is_of("torch")]
        except (OSError, ValueError, TypeError):
            return []

    def wheels(self, source: Source, project: str = "torch") -> list[Wheel]:
        if (source, project) not in self._fetched:
            try:
                found = [wheel for wheel in self._list(source, project) if wheel.is_of(project)]
                self._fetched[source, project] = found
                if project == "torch" and not source.folder:
                    # Without addresses, which may carry credentials.
                    facts = [
                        [wheel.filename, wheel.requires_python, wheel.yanked] for wheel in found
                    ]
                    write_text(self._memo(source), json.dumps(facts))
            except BuildError as error:
                self._fetched[source, project] = error
        listing = self._fetched[source, project]
        if isinstance(listing, BuildError):
            raise listing
        return listing

    def size_of(self, wheel: Wheel, source: Source) -> int:
        """0 where the index does not say."""
        try:
            return wheel.size or int(
                self._request("HEAD", wheel.url, source).headers["Content-Length"]
            )
        except (BuildError, KeyError, ValueError):
            return 0

    def _memo(self, source: Source) -> Path:
        return self._folder / f"{hashlib.sha256(self.identity(source).encode()).hexdigest()[:16]}"

    def _list(self, source: Source, project: str) -> list[Wheel]:
        if source.channel:
            return self._cpu_builds(source)
        if source.folder:
            files = {p.name: p.stat() for p in source.folder.glob("*.whl") if p.exists()}
            return [Wheel(name, stamp=f"{s.st_size}-{s.st_mtime_ns}") for name, s in files.items()]
        from unearth import Link
        from unearth.collector import IndexPage, parse_html_page, parse_json_response

        url = f"{self.url_of(source).rstrip('/')}/{project}/"
        if source.is_page:
            url = self.url_of(source)
        elif url.startswith("file:"):
            url += "index.html"
        response = self._request("GET", url, source)
        if response.status_code in (403, 404) and project != "torch":
            return []
        if not response.is_success:
            advice = {401: "check its credentials", 403: "check its address and credentials"}
            raise BuildError(
                f"{redact(url)} answered {response.status_code} {response.reason_phrase}; "
                + advice.get(response.status_code, "check the index's address, or try later")
            )
        kind = response.headers.get("Content-Type", "")
        page = IndexPage(Link(str(response.url)), response.content, response.encoding, kind)
        try:
            links = list((parse_json_response if "json" in kind else parse_html_page)(page))
            listed = response.json().get("files", []) if "json" in kind else []
            sizes = {file.get("filename"): file.get("size") for file in listed}
        except (ValueError, AttributeError):
            raise BuildError(f"{redact(url)} is not a package index") from None
        return [
            Wheel(
                link.filename,
                link.requires_python,
                link.is_yanked,
                url=link.url,
                size=sizes.get(link.filename),
            )
            for link in links
        ]

    def _cpu_builds(self, source: Source) -> list[Wheel]:
        try:
            records = self._tools.find().search(str(source.channel), "pytorch")
        except BuildError as error:
            raise BuildError(f"cannot list {source.name}: {error}") from None
        return [CondaTorch(filename_in(r["url"])) for r in records if "cpu" in r["build"]]

    def _request(self, method: str, url: str, source: Source) -> "httpx2.Response":
        import httpx2
        from unearth.auth import MultiDomainBasicAuth
        from unearth.fetchers import PyPIClient

        indexes = [url for url in (source.url, self._mirror.url) if url]
        try:
            with PyPIClient(
                trusted_hosts=self._mirror.insecure_hosts,
                verify=_trusting(self._mirror.certificates),
                auth=MultiDomainBasicAuth(prompting=False, index_urls=indexes),
                headers={"Accept": _ACCEPT},
                follow_redirects=True,
                timeout=30,
            ) as client:
                for _ in range(_RETRIES):
                    with contextlib.suppress(httpx2.TransportError):
                        if (response := client.request(method, url)).status_code < 500:
                            return response
                    time.sleep(0.5)
                return client.request(method, url)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise BuildError(redact(f"cannot reach {url}: {error}")) from None
