"""The folder that holds everything the pipeline makes, addressed by keys."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock


def digest(*parts: object) -> int:
    """A 64-bit fingerprint that is the same in every process."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
        hasher.update(b"\0")
    return int.from_bytes(hasher.digest()[:8], "little")


class Store:
    # A cube is tens of thousands of small files, so paths on the hot route stay plain strings.
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, key: str) -> Path:
        return self.root / key

    def read(self, key: str) -> bytes | None:
        try:
            with open(f"{self.root}/{key}", "rb", buffering=0) as file:  # noqa: PTH123
                return file.read()
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""
        folder, _, name = f"{self.root}/{key}".rpartition("/")
        draft = f"{folder}/.{uuid.uuid4().hex}.part"
        if not os.path.isdir(folder):  # noqa: PTH112
            Path(folder).mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as file:  # noqa: PTH123
                file.write(content)
            os.replace(draft, f"{folder}/{name}")  # noqa: PTH105
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise

    def write_if_changed(self, key: str, content: bytes) -> None:
        if self.read(key) != content:
            self.write(key, content)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self.root}/{key}")  # noqa: PTH108

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.path(folder)) if name[0] != ".")  # noqa: PTH208
        except FileNotFoundError:
            return []

    def lock(self, name: str) -> BaseFileLock:
        return FileLock(self.root / ".locks" / name)
