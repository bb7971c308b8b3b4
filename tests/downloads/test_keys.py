import logging
import os
import socket
import traceback
from datetime import date

import pytest

from tests.downloads.helpers import DEFAULT_SOURCES, build
from wildfire_pipeline.config import ProviderSettings
from wildfire_pipeline.cube.builders import check_access
from wildfire_pipeline.downloads.keys import earthdata_strategy, firms_key, scrub
from wildfire_pipeline.downloads.transfer import Link
from wildfire_pipeline.errors import WildfireError

SHORT = {"sources": DEFAULT_SOURCES | {"fires": {"exclude_land_cover": []}}, "start": date(2020, 6, 5)}
SHORT |= {"end": date(2020, 6, 6)}
KEYED = {"weather": "CDSAPI_KEY", "fires": "FIRMS_MAP_KEY", "land_cover": "EARTHDATA_TOKEN"}


def test_no_key_reaches_a_log_an_error_or_the_store(downloading, providers, caplog, capfd, recwarn):
    project, problems = downloading(**SHORT), []
    caplog.set_level(logging.DEBUG)
    for how in (400, 404, 503, "drop", "cut", "page", None):
        providers.heal()
        providers.fail(how=how, times=99 * bool(how))
        for source in KEYED:
            found = build(project, source).problems
            assert bool(found) == bool(how)
            problems += found
    stored = [f"{path} {content}" for path, (content, _) in project.snapshot().items()]
    written = " ".join([*problems, caplog.text, *capfd.readouterr(), *map(str, recwarn), *stored])
    assert "/api/area/csv/***/" in caplog.text
    assert not [key for key in providers.environment.values() if key in written]


def test_an_error_has_no_chain_that_holds_the_address(providers):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(WildfireError) as caught:
        link = Link("FIRMS", ProviderSettings(tries=1, timeout_seconds=0.1))
        link.read(f"http://127.0.0.1:{silent.getsockname()[1]}/{firms_key()}?Signature=abc", bytes)
    assert caught.value.__context__ is caught.value.__cause__ is None
    assert firms_key() not in "".join(traceback.format_exception(caught.value))


def test_missing_keys_are_all_named_before_any_request(downloading, providers, monkeypatch):
    project = downloading(**SHORT).configure({"terrain": {"files": "nowhere/*.tif"}})
    for name in KEYED.values():
        monkeypatch.setenv(name, " ")
    with pytest.raises(WildfireError) as caught:
        check_access(project.region)
    assert all(word in str(caught.value) for word in (*KEYED.values(), "nowhere"))
    project.configure({"terrain": "none"})
    assert all(name in build(project, source).problems[0] for source, name in KEYED.items())
    assert not providers.requests


@pytest.mark.parametrize(("source", "name"), KEYED.items())
def test_a_wrong_key_says_what_to_do_without_retrying(downloading, providers, monkeypatch, source, name):
    monkeypatch.setenv(name, "not-the-key")
    (problem,) = build(downloading(**SHORT), source).problems
    assert name in problem
    assert "not-the-key" not in problem
    assert len(providers.requests) <= 2


def test_a_key_with_a_stray_newline_works(downloading, providers, monkeypatch):
    for name, value in providers.environment.items():
        monkeypatch.setenv(name, f"{value}\n")
    downloading(**SHORT).build(*KEYED)
    assert providers.requests


def test_an_empty_token_does_not_hide_a_password(providers, monkeypatch, tmp_path):
    monkeypatch.setenv("EARTHDATA_TOKEN", "")
    (tmp_path / "netrc").write_text("machine urs.earthdata.nasa.gov login someone password dummy-password-1\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert earthdata_strategy() == "netrc"
    assert "EARTHDATA_TOKEN" not in os.environ
    assert scrub("sent dummy-password-1") == "sent ***"


def test_settings_cannot_hold_a_key(downloading):
    with pytest.raises(WildfireError, match="no key"):
        assert downloading(patience={"firms_url": "http://127.0.0.1/?MAP_KEY=abc"}).region
