import threading
from datetime import date

import numpy as np
import pytest

from wildfire_pipeline import WildfireError
from wildfire_pipeline.cube.group import Status
from wildfire_pipeline.store import Store

DAY = date(2020, 1, 1)
NAMES = ["t2m_max", "t2m_mean", "t2m_min"]


@pytest.fixture
def group(project):
    project.configure().cube.create()
    return project.cube["weather"]


def write(group, value):
    group.write(DAY, {name: np.full(group.shape, value, "f4") for name in NAMES}, Status.FINAL, recipe=1, inputs=value)


def distinct_values(group):
    return np.unique(list(group.read(NAMES, [DAY]).values())).tolist()


@pytest.mark.parametrize("writes_before_failure", range(1, 6))
def test_an_interrupted_rewrite_is_whole_or_missing(group, monkeypatch, writes_before_failure):
    write(group, 1)
    allowed, real = iter(range(writes_before_failure)), Store.write

    def failing(store, key, content):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")
        real(store, key, content)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Store, "write", failing)
        write(group, 2)
    assert group.stamp(DAY) is None
    assert distinct_values(group) == [2] if group.days() else np.isnan(distinct_values(group)).all()


def test_readers_never_see_two_writers_mixed(group):
    write(group, 0)
    writers = [threading.Thread(target=lambda n=n: [write(group, n + i % 2) for i in range(60)]) for n in (10, 20)]
    for writer in writers:
        writer.start()
    seen = []
    while any(writer.is_alive() for writer in writers):
        seen.append(distinct_values(group))
    assert all(len(values) == 1 and not np.isnan(values[0]) for values in seen)


def test_damaged_chunk_is_named(group):
    write(group, 1)
    next(group.store.path(f"{group.prefix}/t2m_max").glob("c.*")).write_bytes(b"not a chunk, but long enough")
    with pytest.raises(WildfireError, match="damaged") as raised:
        group.read(NAMES, [DAY])
    group.store.path(str(raised.value).split("Delete ")[1].split(" and run")[0]).unlink()
    write(group, 1)
    assert distinct_values(group) == [1]
