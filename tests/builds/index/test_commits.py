"""From nightlies to their source commits, with a stand-in for GitHub's API."""

import httpx2
import pytest

from torchrepro.builds.index.commits import compare

OLDER, NEWER = "a" * 40, "b" * 40


@pytest.fixture
def ask(monkeypatch):
    """Gives the comparison, and the Authorization headers that were sent for it."""

    def ask(status=200, message="", **variables):
        sent = set()

        def get(url, headers, timeout):
            sent.add(headers.get("Authorization"))
            body = {"message": message, "commit": {"message": url}}
            return httpx2.Response(status, json=body, request=httpx2.Request("GET", url))

        monkeypatch.setattr(httpx2, "get", get)
        for name in ("GITHUB_TOKEN", "GITHUB_SERVER_URL", "TORCHREPRO_GITHUB_API"):
            monkeypatch.setenv(name, variables.get(name, ""))
        return compare(OLDER, NEWER, nightly=True), sent

    return ask


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({}, "Bearer t0ken"),
        ({"GITHUB_SERVER_URL": "https://github.com"}, "Bearer t0ken"),
        ({"GITHUB_SERVER_URL": "https://git.example.org"}, None),
        ({"TORCHREPRO_GITHUB_API": "https://api.github.com.example.org"}, None),
    ],
)
def test_the_token_goes_only_to_github(ask, variables, header):
    comparison, sent = ask(GITHUB_TOKEN="t0ken\n", **variables)
    assert (sent, comparison.note) == ({header}, None)


@pytest.mark.parametrize(
    ("status", "message", "token", "said"),
    [
        (403, "API rate limit exceeded", "", "limit was reached (a GITHUB_TOKEN raises it), so"),
        (429, "", "t0ken", "limit was reached, so"),
        (401, "Bad credentials", "t0ken", "refused the GITHUB_TOKEN"),
        (403, "Blocked by a proxy", "", "could not map"),
    ],
)
def test_a_refusal_is_explained_and_the_link_stays(ask, status, message, token, said):
    comparison, _ = ask(status, message, GITHUB_TOKEN=token)
    assert said in comparison.note
    assert comparison.url.endswith(f"{OLDER}...{NEWER}")
