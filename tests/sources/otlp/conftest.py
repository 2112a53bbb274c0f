import pytest

from tests.sources.logs import Opened, batch, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "traces.jsonl"


@pytest.fixture
def opened(path):
    """Opens a file of these spans, one a line. A whole batch may stand in for a span."""
    return lambda *spans: Opened(write(path, [batch(span) if "spanId" in span else span for span in spans]))
