"""A command on a pseudo-terminal, and the screen that a terminal emulator makes of what it prints."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

import pyte

from tests.support.waiting import eventually

_WRAPPED = -1
"""The key, beside a row's columns, which says that the terminal itself broke the line there."""


class _Screen(pyte.Screen):
    """Keeps the rows that scroll off, and knows which were wrapped, as a desktop's terminal does."""

    def __init__(self, columns, rows):
        self.scrolled, self._is_drawing = [], False
        super().__init__(columns, rows)

    def draw(self, data):
        self._is_drawing = True
        super().draw(data)
        self._is_drawing = False

    def index(self):
        if self._is_drawing:
            self.buffer[self.cursor.y][_WRAPPED] = self.default_char
        if self.cursor.y == self.lines - 1:
            self.scrolled.append(self.buffer[0])
        super().index()

    def selection(self, rows):
        texts = (("".join(row[x].data for x in range(self.columns)), _WRAPPED in row) for row in rows)
        return "".join(text if is_wrapped else f"{text.rstrip()}\n" for text, is_wrapped in texts)


class Terminal:
    def __init__(self, descriptor, process, columns, rows):
        self.process, self._descriptor = process, descriptor
        self._screen, self._lock = _Screen(columns, rows), threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        stream = pyte.ByteStream(self._screen)
        with suppress(OSError):
            while chunk := os.read(self._descriptor, 65536):
                with self._lock:
                    stream.feed(chunk)

    def text(self, scrolled=True):
        """What selecting everything would copy. Without `scrolled`, only what is in sight."""
        with self._lock:
            rows = [self._screen.buffer[y] for y in range(self._screen.lines)]
            return self._screen.selection([*self._screen.scrolled, *rows] if scrolled else rows)

    def showing(self, *words, scrolled=True):
        def shown():
            text = self.text(scrolled)
            return all(each in text for each in words) and text

        try:
            return eventually(shown, 90)
        finally:
            print(self.text())  # Shown if the test fails.

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def wait(self):
        code = self.process.wait(90)
        self._reader.join(5)
        return code


@contextmanager
def terminal(arguments, env, columns=80, rows=24):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    env = {name: value for name, value in (os.environ | env).items() if name not in ("COLUMNS", "LINES")}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(arguments, env=env | {"TERM": "xterm"}, start_new_session=True, **streams)
    os.close(theirs)
    try:
        yield Terminal(ours, process, columns, rows)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
