"""Every request of a save, and of a restore, fails in turn in every way."""

import itertools
import signal
import threading

from cases import MB, BucketCase, main
from servers import Proxy

# The ending of the checkpoint's name, and the driver's words for the save.
ONE_FILE, PARTS, SHARDS = ("h5", ""), ("h5", "parts"), ("safetensors", "parts")


class Faults(BucketCase):
    def each_request(self, fault, lasts=False):
        """Yields once for each request that the loop's body makes, and fails that one, or all from it on."""
        for failing in itertools.count():
            numbers = itertools.count()
            self.has_failed = False

            def choose(handler, failing=failing, numbers=numbers):
                number = next(numbers)
                if number == failing or (lasts and number > failing):
                    self.has_failed = True
                    return fault

            self.proxy.fault = choose
            yield failing + 2
            if not self.has_failed:
                self.assertGreater(failing, 1)
                return

    def calm(self):
        self.proxy.fault = lambda handler: None

    def sweep_saves(self, layout, fault, *, attempts, lasts=False):
        url, words = f"{self.bucket}/a.{layout[0]}", layout[1]
        driver = self.driver(AWS_MAX_ATTEMPTS=str(attempts))
        driver.do("save", url, held := 1, words)
        for version in self.each_request(fault, lasts):
            saved = driver.ask("save", url, version, words)
            self.calm()
            place = (fault, version, saved)
            found = driver.do("restore", url)
            if saved.status == "OK":
                self.assertEqual(found, version, place)
            else:
                self.assertTrue(saved.status == "IO" and (lasts or attempts == 1), place)
                may_be_new = "may or may not" in saved.message or "is in place" in saved.message
                self.assertIn(found, (held, version) if may_be_new else (held,), place)
            held = found
            if lasts:
                # Without this, each round would spend its requests on the leftovers of the last.
                with self.once_leftovers_are_due():
                    driver.do("save", url, held, words)
            self.assert_no_uploads()
        driver.do("save", url, held, words)
        self.assertEqual(len(self.keys()), {ONE_FILE: 1, PARTS: 3, SHARDS: 3}[layout], self.keys())

    def test_a_save_outlasts_one_fault(self):
        for fault in Proxy.FAULTS:
            self.sweep_saves(ONE_FILE, fault, attempts=2)

    def test_a_save_that_gives_up_leaves_the_old_checkpoint_and_no_upload(self):
        self.sweep_saves(PARTS, "cut body", attempts=1)

    def test_parts_stay_whole_if_the_server_goes_away(self):
        self.sweep_saves(PARTS, self.carry_out_the_first_only(), attempts=1, lasts=True)

    def test_shards_stay_whole_if_the_server_goes_away(self):
        self.sweep_saves(SHARDS, self.carry_out_the_first_only(), attempts=1, lasts=True)

    def carry_out_the_first_only(self):
        """To the store this is a kill after that request, but the client goes on to clean up."""
        served = []

        def fault(handler):
            if self.proxy.fault not in served:
                served.append(self.proxy.fault)
                self.proxy.forward(handler)
            handler.reset()

        return fault

    def test_a_restore_outlasts_one_fault_and_a_resume_never_starts_anew(self):
        driver, impatient = self.driver(), self.driver(AWS_MAX_ATTEMPTS="1")
        driver.do("manage", self.bucket, 2, "parts")
        for fault in Proxy.FAULTS:
            for _ in self.each_request(fault):
                self.assertEqual(driver.do("restore", f"{self.bucket}/ckpt-2.h5"), 2)
        refusals = [lambda h: h.refuse(403, "ExpiredToken"), lambda h: h.answer(404, b"<html>gone</html>")]
        for fault in ["503", *refusals]:
            for _ in self.each_request(fault):
                resumed = impatient.ask("manage", self.bucket)
                self.assertTrue(resumed.status == "IO" or resumed[:2] == ("OK", 2), resumed)

    def test_the_manager_sweeps_what_a_kill_left(self):
        """The kills come while a part of several requests, and then the main file, is being uploaded."""
        moments = [("part?uploads=", 1), ("partNumber", 1), ("h5?uploads=", 1), ("h5?uploadId", 0)]
        survivor = self.driver()
        survivor.do("resize", "", 18 * MB)
        for step, (moment, is_carried_out) in enumerate(moments):
            victim = self.driver()
            victim.do("resize", "", 18 * MB)
            killed = threading.Event()

            def kill(handler, victim=victim, is_carried_out=is_carried_out, killed=killed):
                if is_carried_out and not killed.is_set():
                    self.proxy.forward(handler)
                killed.set()
                victim.process.kill()

            self.proxy.fault = lambda handler, moment=moment: kill if moment in handler.path else None
            self.assert_fails(victim.ask("manage", self.bucket, step + 1, "parts"), "DIED")
            victim.close([-signal.SIGKILL])
            self.calm()
            self.assertTrue(any(key.endswith(".tmp") for key in self.keys()))
            with self.once_leftovers_are_due():
                self.assertEqual(survivor.do("manage", self.bucket, step + 1, "parts"), step or -1)
            self.assertEqual(len(self.keys()), 3 * min(step + 1, 2), self.keys())
            self.assert_no_uploads()

    def test_a_save_whose_marker_is_swept_cannot_commit(self):
        url, driver = f"{self.bucket}/a.h5", self.driver(AWS_MAX_ATTEMPTS="1")
        driver.do("save", url, 1)

        def abort_first(handler):
            if handler.command == "POST" and "uploadId" in handler.path:
                marker = self.store.ask("GET", f"{self.bucket}/{self.keys()[0]}").decode()
                self.store.ask("DELETE", url, uploadId=marker.split("\n")[1])

        self.proxy.fault = abort_first
        self.assert_fails(driver.ask("save", url, 2), "IO", "NoSuchUpload" if self.store.is_minio else "500")
        self.assertEqual((driver.do("restore", url), self.keys()), (1, ["a.h5"]))

    def test_a_stall_times_out_and_retries_are_bounded(self):
        url, driver = f"{self.bucket}/a.h5", self.driver(H5CKPT_STALL_SECONDS="1", AWS_MAX_ATTEMPTS="1")
        self.proxy.fault = lambda handler: lambda handler: handler.rfile.read(1)
        self.assert_fails(driver.ask("open", url), "IO", url, "nothing moved for 1 s")
        self.proxy.fault, self.proxy.log = lambda handler: "503", []
        failed = self.driver(AWS_MAX_ATTEMPTS="3").ask("open", url)
        self.assert_fails(failed, "IO", url, "503: SlowDown: as the test wished", "tried 3 times")
        self.assertEqual(len(self.proxy.log), 3)


main()
