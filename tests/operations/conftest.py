import pytest

from tests.downloads.helpers import clock, downloading, providers  # noqa: F401
from tests.operations.automation import Inbox


@pytest.fixture
def inbox(monkeypatch):
    with Inbox() as inbox:
        for name, value in inbox.environment.items():
            monkeypatch.setenv(name, value)
        yield inbox
        inbox.shutdown()
