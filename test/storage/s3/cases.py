"""What the tests of this folder share."""

import itertools
import os
import subprocess
import sys
import tempfile
import unittest
from collections import namedtuple
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

import servers

DATA = Path(__file__).parents[2] / "data"
MB = 1 << 20

Result = namedtuple("Result", "status number message")


class Driver:
    """A running driver.c."""

    def __init__(self, environment, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [os.environ["DRIVER"]], env=environment, cwd=folder, text=True, **pipes
        )

    def ask(self, command, url="", number=0, words=""):
        print(command, url, number, words, sep="\t", file=self.process.stdin, flush=True)
        status, number, message = (self.process.stdout.readline() or "DIED\t0\t").rstrip("\n").split("\t")
        return Result(status.removeprefix("H5CKPT_").removeprefix("ERR_"), int(number), message)

    def do(self, *arguments):
        result = self.ask(*arguments)
        assert result.status == "OK", (arguments, result)
        return result.number

    def close(self, endings=(0,)):
        self.process.stdin.close()
        self.process.stdout.close()
        assert self.process.wait() in endings, self.process.returncode


class Case(unittest.TestCase):
    """Each test has its own folder and environment."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = servers.own_environment(self.folder)

    def driver(self, **settings):
        driver = Driver(self.environment | settings, self.folder)
        self.addCleanup(lambda: driver.process.returncode is None and driver.close())
        return driver

    def run_program(self, *command, status=0, **settings):
        """Its stdout and stderr."""
        command = [os.environ.get(command[0], command[0]), *map(str, command[1:])]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        ended = subprocess.run(
            command, env=self.environment | settings, cwd=self.folder, check=False, **output
        )
        self.assertEqual(ended.returncode, status, ended.stdout)
        return ended.stdout

    def assert_fails(self, result, status, *texts):
        self.assertEqual(result.status, status, result)
        for text in texts:
            self.assertIn(text, result.message)


class BucketCase(Case):
    """Each test also has its own bucket, which the library reaches through a proxy."""

    numbers = itertools.count()

    @classmethod
    def setUpClass(cls):
        # A store syncs every object, which would make the tests wait for a disk.
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) and free_bytes("/dev/shm") > 2048 * MB else None
        cls.store = servers.Store(cls.enterClassContext(tempfile.TemporaryDirectory(dir=memory)))
        cls.addClassCleanup(cls.store.close)

    def setUp(self):
        super().setUp()
        self.proxy = servers.Proxy(self.store)
        self.addCleanup(self.proxy.close)
        self.environment |= self.store.environment(self.proxy.port)
        self.bucket = f"s3://bucket-{next(self.numbers)}"
        self.store.ask("PUT", self.bucket)
        self.n_checked = 0

    def keys(self):
        return self.store.keys(self.bucket)

    @contextmanager
    def once_leftovers_are_due(self):
        """A build without locks takes a save for killed only after it has written nothing for a day."""
        self.proxy.age = timedelta(hours=0 if os.environ["HAS_LOCKS"] == "true" else 25)
        yield
        self.proxy.age = timedelta()

    def assert_no_uploads(self):
        """Of those that were begun since the last call."""
        log, self.n_checked = self.proxy.log[self.n_checked :], len(self.proxy.log)
        begun = {request.path.partition("?")[0] for request in log if request.path.endswith("?uploads=")}
        self.assertEqual(
            self.store.uploads(self.bucket, [unquote(path).split("/", 2)[2] for path in begun]), []
        )


def free_bytes(folder):
    about = os.statvfs(folder)
    return about.f_bavail * about.f_frsize


def main(needs_store=True):
    if needs_store and not servers.STORE:
        print("skipped: neither minio nor moto_server is on PATH, and H5CKPT_S3_SERVER is not set")
        sys.exit(77)
    unittest.main()
