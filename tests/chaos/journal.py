"""One file that all of a set-up's applications append to, so that its order is that of time."""

import os
from typing import NamedTuple

# A kill can cut a write at a page boundary. Lines of this size never cross one.
LINE_SIZE = 64


class Entry(NamedTuple):
    event: str
    who: str
    message_id: str


class Writer:
    def __init__(self, path, who):
        self._file, self._who = os.open(path, os.O_WRONLY | os.O_APPEND), who

    def note(self, event, message_id="-"):
        line = f"{event} {self._who} {message_id}".ljust(LINE_SIZE - 1)
        os.write(self._file, f"{line}\n".encode())


class Reader:
    def __init__(self, path):
        path.touch()
        self._path, self._offset = path, 0

    def news(self):
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            data = file.read()
        self._offset += len(data)
        return [Entry(*line.split()) for line in data.decode().splitlines()]
