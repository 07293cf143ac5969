import pytest

from rag import TracefixError
from rag.frontends.chat.address import is_loopback, listen, url_of
from tests.frontends.command_line import tracefix

# Reserved for documentation, so no machine could listen there even if the check were missing.
NOT_LOOPBACK = "192.0.2.1"


def test_only_loopback_is_loopback():
    hosts = ["127.0.0.1", "127.0.1.1", "::1", "LocalHost", "0.0.0.0", "::", "", "localhost.example.org"]
    assert list(filter(is_loopback, hosts)) == hosts[:4]


@pytest.mark.parametrize("password", [None, ""])
def test_any_other_host_needs_a_password(monkeypatch, password):
    monkeypatch.delenv("TRACEFIX_PASSWORD", raising=False)
    if password is not None:
        monkeypatch.setenv("TRACEFIX_PASSWORD", password)
    result = tracefix("serve", "--host", NOT_LOOPBACK)
    assert result.code == 2
    assert "TRACEFIX_PASSWORD" in result.err


def test_a_taken_port_is_passed_over_unless_it_was_asked_for():
    with listen("127.0.0.1", None, has_password=False) as first:
        with listen("127.0.0.1", None, has_password=False) as second:
            assert url_of(first) != url_of(second)
        port = first.getsockname()[1]
        with pytest.raises(TracefixError, match=f"Port {port} is in use"):
            listen("127.0.0.1", port, has_password=False)
