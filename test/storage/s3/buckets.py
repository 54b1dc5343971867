"""The library, the command and the examples on a real object store."""

import itertools
import json
import os
import re
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from cases import DATA, MB, BucketCase, main
from servers import KEY_ID, SECRET

ODD_NAME = "a b+c%20d&e=f?#é中"


class Buckets(BucketCase):
    def download(self, prefix=""):
        for key in self.keys():
            (self.folder / key.removeprefix(prefix)).write_bytes(
                self.store.ask("GET", f"{self.bucket}/{key}")
            )

    def test_objects_are_the_files_that_a_disk_would_get(self):
        driver = self.driver()
        driver.do("resize", "", 20 * MB)
        for words, comparison in [("", ["cmp"]), ("compress", ["H5CKPT", "diff"])]:
            driver.do("save", f"{self.bucket}/a.h5", 7, words)
            driver.do("save", "local.h5", 7, words)
            self.assertEqual(driver.do("restore", f"{self.bucket}/a.h5"), 7)
            self.download()
            self.run_program(*comparison, "a.h5", "local.h5")
        self.assertEqual(self.keys(), ["a.h5"])

    def test_odd_keys_in_parts_open_in_h5dump(self):
        url, driver = f"{self.bucket}/{ODD_NAME}/{ODD_NAME}.h5", self.driver()
        for version in (6, 77):
            driver.do("save", url, version, "parts incremental")
        self.assertEqual(driver.do("restore", url), 77)
        self.assertEqual(driver.do("restore", f"{self.bucket}/{ODD_NAME}"), 77)
        self.assertEqual(len({key.split(".")[2] for key in self.keys() if key.endswith(".part")}), 1)
        self.download(ODD_NAME + "/")
        self.assertIn("(0): 77\n", self.run_program("h5dump", "-g", "/counter", f"{ODD_NAME}.h5"))

    def test_the_command_takes_urls(self):
        source, url = DATA / "safetensors/convnet/model.safetensors", f"{self.bucket}/a.h5"
        self.run_program("H5CKPT", "convert", source, url)
        for target, *options in [("s/model.safetensors", "--max-part-bytes=1K"), ("js", "--to=tfjs")]:
            self.run_program("H5CKPT", "convert", url, f"{self.bucket}/{target}", "--lossy", *options)
            self.run_program("H5CKPT", "verify", f"{self.bucket}/{target.split('/')[0]}")
        self.run_program("H5CKPT", "diff", source, f"{self.bucket}/s/")
        self.run_program("H5CKPT", "set", url, "@note", "kept")
        self.assertIn("kept", self.run_program("H5CKPT", "cat", url, "@note"))
        refusal = self.run_program(
            "H5CKPT", "convert", url, f"{self.bucket}/m/", "--to=safetensors", status=2
        )
        self.assertIn("model.safetensors", refusal)
        self.assertEqual(os.listdir(self.folder), [])

    def test_the_guides_recipe_runs(self):
        self.run_program("H5CKPT", "convert", DATA / "safetensors/convnet/model.safetensors", "model.h5")
        guide = (DATA.parents[1] / "docs/guide.md").read_text()
        for arguments in re.findall(r"^h5ckpt (.*s3://.*)", guide, re.MULTILINE):
            self.run_program("H5CKPT", *arguments.replace("s3://my-bucket", self.bucket).split())
        self.assertEqual(self.keys(), ["model.h5"])

    def test_one_node_takes_three_requests(self):
        url, driver = f"{self.bucket}/a.h5", self.driver()
        driver.do("resize", "", 4 * MB)
        driver.do("save", url, 5)
        self.proxy.log.clear()
        self.assertEqual(driver.do("counter", url), 5)
        self.assertLessEqual(len(self.proxy.log), 3)

    def test_a_reader_never_mixes_versions(self):
        url, reader, writer = f"{self.bucket}/a.h5", self.driver(), self.driver()
        for driver in reader, writer:
            driver.do("resize", "", 4 * MB)
        writer.do("save", url, 1)
        reader.do("open", url)
        self.assertEqual(reader.do("fork"), 1)
        reader.do("open", url)
        writer.do("save", url, 2)
        self.assert_fails(reader.ask("restore"), "IO", "replaced or deleted")
        reader.do("open", url)
        self.store.ask("DELETE", url)
        self.assert_fails(reader.ask("restore"), "IO", "replaced or deleted")

    def test_a_large_save_has_bounded_buffers_and_can_be_cancelled(self):
        url, driver = f"{self.bucket}/a.h5", self.driver(**self.store.environment())
        driver.do("resize", "", 320 * MB)
        self.assertLess(driver.do("save", url, 1), 256 * 10**6)
        self.assert_fails(driver.ask("save", url, 2, "cancel"), "CANCELLED")
        # moto reads the whole object for each range.
        self.assertEqual(driver.do("restore" if self.store.is_minio else "counter", url), 1)
        self.assertEqual((self.keys(), self.store.uploads(self.bucket, ["a.h5"])), (["a.h5"], []))
        self.store.ask("DELETE", url)

    def test_an_exit_waits_for_a_background_save(self):
        driver = self.driver()
        driver.do("save", "local.h5", 1, "background")
        self.proxy.fault = lambda handler: time.sleep(0.02)
        driver.do("save", f"{self.bucket}/a.h5", 3, "background")
        driver.close()
        self.assertEqual(self.driver().do("restore", f"{self.bucket}/a.h5"), 3)

    def test_a_name_that_is_taken_meanwhile_is_not_replaced(self):
        url, driver = f"{self.bucket}/a.h5", self.driver()

        def take_name(handler):
            if "If-None-Match" in handler.headers:
                self.store.ask("PUT", url, b"theirs")

        self.proxy.fault = take_name
        self.assert_fails(driver.ask("save", url, 1, "new"), "DUPLICATE")
        self.assertEqual((self.store.ask("GET", url), self.keys()), (b"theirs", ["a.h5"]))
        self.assert_no_uploads()
        self.proxy.fault = lambda h: (
            "If-None-Match" in h.headers and (lambda h: h.refuse(501, "NotImplemented"))
        )
        driver.do("save", f"{self.bucket}/b.h5", 1, "new")

    def test_the_manager_shares_parts_without_downloading_them(self):
        driver = self.driver()
        driver.do("resize", "", 4 * MB)
        self.assertEqual(driver.do("manage", f"{self.bucket}/run", 6, "incremental background"), -1)
        ranges = [r.headers["Range"][6:].split("-") for r in self.proxy.log if "Range" in r.headers]
        self.assertLess(max(int(last) - int(first) for first, last in ranges), MB)
        self.assertGreaterEqual(sum("x-amz-copy-source" in r.headers for r in self.proxy.log), 4)
        self.assertEqual({key.split(".")[0] for key in self.keys()}, {"run/ckpt-5", "run/ckpt-6"})
        self.assertEqual(driver.do("manage", f"{self.bucket}/run/"), 6)

    def test_a_damaged_step_is_listed_passed_over_and_set_aside(self):
        driver = self.driver()
        driver.do("manage", self.bucket, 2)
        url = f"{self.bucket}/ckpt-2.h5"
        self.store.ask("PUT", url, self.store.ask("GET", url)[:-100])
        self.assertIn("(damaged)", self.run_program("H5CKPT", "ls", self.bucket, status=1))
        self.assertEqual(driver.do("manage", self.bucket, 2), 1)
        self.assertEqual(driver.do("restore", self.bucket), 2)
        self.assertEqual(sum(key.endswith(".bak") for key in self.keys()), 1)

    def test_a_listing_goes_on_past_its_first_page(self):
        driver = self.driver()
        driver.do("manage", f"{self.bucket}/{ODD_NAME}", 1)
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(lambda i: self.store.ask("PUT", f"{self.bucket}/{ODD_NAME}/a {i}", b""), range(1001))
            )
        self.assertEqual(driver.do("restore", f"{self.bucket}/{ODD_NAME}/"), 1)
        self.assertTrue(any("continuation-token" in request.path for request in self.proxy.log))

    def test_errors_give_the_servers_words(self):
        driver = self.driver()
        self.assert_fails(driver.ask("open", f"{self.bucket}/a.h5"), "NOT_FOUND", "a.h5", "404: NoSuchKey")
        self.assert_fails(driver.ask("manage", "s3://no-such-bucket/run"), "IO", "404: NoSuchBucket")
        self.assert_fails(driver.ask("save", f"{self.bucket}/x/../a.h5", 1), "INVALID", "'..'")
        self.assert_fails(driver.ask("manage", f"{self.bucket}/./run"), "INVALID", "'.'")
        self.store.ask("PUT", f"{self.bucket}/empty.h5", b"")
        self.assert_fails(driver.ask("open", f"{self.bucket}/empty.h5"), "FORMAT", "an empty file")
        if self.store.is_minio:
            refused = self.driver(AWS_SECRET_ACCESS_KEY=SECRET + "!").ask("manage", self.bucket)
            self.assert_fails(refused, "IO", "403: SignatureDoesNotMatch")
            self.assertNotIn(SECRET, refused.message)
            anonymous = self.driver(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
            self.assert_fails(
                anonymous.ask("open", f"{self.bucket}/empty.h5"), "IO", "AccessDenied", "anonymous"
            )
            self.assertNotIn("Authorization", self.proxy.log[-1].headers)

    def test_a_signed_request_follows_no_redirect_but_finds_its_region(self):
        url, token = f"{self.bucket}/a.h5", "session-token-that-a-server-quotes"
        moved = {"Location": f"http://localhost:{self.proxy.port}/", "x-amz-bucket-region": "eu-west-3"}
        self.proxy.fault = lambda h: lambda h: h.refuse(307, "TemporaryRedirect", f"go, {token}", moved)
        failed = self.driver(AWS_SESSION_TOKEN=token).ask("open", url)
        self.assert_fails(failed, "IO", "307: TemporaryRedirect")
        self.assertNotIn(token, failed.message)
        signed = [
            (r.headers["Authorization"].split("/")[2], r.headers["x-amz-security-token"])
            for r in self.proxy.log
        ]
        self.assertEqual(signed, [("us-east-1", token), ("eu-west-3", token)])

    def test_a_presigned_url_opens(self):
        url = f"{self.bucket}/{ODD_NAME}.h5"
        self.driver().do("save", url, 4)
        self.assertEqual(self.driver(AWS_ACCESS_KEY_ID="").do("restore", self.store.presign(url)), 4)

    def test_a_credential_process_is_run_again_before_its_keys_expire(self):
        def grant(seconds):
            expiry = time.strftime(
                "%Y-%m-%dT%H:%M:%S.5-03:30", time.gmtime(time.time() + seconds - 3.5 * 3600)
            )
            keys = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Expiration": expiry}
            (self.folder / "keys.json").write_text(json.dumps(keys))

        (self.folder / "config").write_text("[profile p]\ncredential_process = echo >>runs; cat keys.json\n")
        url, driver = f"{self.bucket}/a.h5", self.driver(AWS_ACCESS_KEY_ID="", AWS_PROFILE="p")
        (self.folder / "keys.json").write_text(SECRET)
        failed = driver.ask("open", url)
        self.assert_fails(failed, "IO", "credential_process must print JSON")
        self.assertNotIn(SECRET, failed.message)
        grant(0)
        driver.do("save", url, 1)
        grant(3600)
        (self.folder / "runs").unlink()
        driver.do("save", url, 2)
        self.assertEqual((self.folder / "runs").read_text(), "\n")

    def test_the_training_example_resumes_bit_for_bit_after_two_kills(self):
        run, steps = f"{self.bucket}/run", 600
        for moment in ["ckpt-200.h5?partNumber", "ckpt-500.h5?uploadId"]:
            victim = subprocess.Popen(
                [os.environ["TRAIN"], run, str(steps)], env=self.environment, stdout=subprocess.DEVNULL
            )
            self.proxy.fault = lambda h, moment=moment, victim=victim: moment in h.path and victim.kill()
            self.assertEqual(victim.wait(), -signal.SIGKILL)
        self.proxy.fault = lambda handler: None
        with self.once_leftovers_are_due():
            self.assertNotIn("step 400:", self.run_program("TRAIN", run, steps))
        self.run_program("TRAIN", "unbroken", steps)
        last = f"ckpt-{steps}.h5"
        self.assertTrue(
            self.store.ask("GET", f"{run}/{last}") == (self.folder / "unbroken" / last).read_bytes()
        )
        self.assertEqual(self.keys(), sorted(f"run/{name}" for name in os.listdir(self.folder / "unbroken")))
        self.assert_no_uploads()

    @unittest.skipUnless("HEAT" in os.environ, "built without MPI")
    def test_four_ranks_save_and_three_restore(self):
        choices = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
        choices |= {"plm": "isolated", "odls_base_sigkill_timeout": "0"}
        options = itertools.chain(*(["--mca", *choice] for choice in choices.items()))
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", *options, "-n"]
        for ranks, folder, steps in [(4, self.bucket, 61), (3, self.bucket, 90), (1, "unbroken", 90)]:
            self.run_program(*mpirun, ranks, os.environ["HEAT"], folder, steps, ASAN_OPTIONS="detect_leaks=0")
        self.assertEqual(sum(key.startswith("ckpt-61.h5.") for key in self.keys()), 4)
        self.run_program("H5CKPT", "diff", self.bucket, "unbroken", "plate/**")


main()
