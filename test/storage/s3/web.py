"""Opening http:// and https:// URLs."""

import base64
import json
import os
import re
import shutil
import ssl
from urllib.parse import unquote, urlsplit

from cases import DATA, MB, Case, main
from servers import Server

QUERY = "signature=0f0f-a-secret-query-0f0f"


class Web(Case):
    def serve(self, change=None, tls=None):
        """Serves the test's folder. `change` may alter the headers of an answer, or answer in its place."""

        def respond(handler):
            path = self.folder / unquote(urlsplit(handler.path).path)[1:]
            if not path.is_file():
                return handler.refuse(404, "NoSuchKey", handler.path)
            content, status = path.read_bytes(), 200
            headers = {"ETag": f'"{hash(content)}"'}
            if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", handler.headers.get("Range", "")):
                first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
                headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
                content, status = content[first : last + 1], 206
            if not (change and change(handler, headers)):
                handler.answer(status, content, headers)

        self.server = Server(respond, tls)
        self.addCleanup(self.server.close)
        return f"{'https://localhost' if tls else 'http://127.0.0.1'}:{self.server.port}"

    def saved_driver(self, words="", **settings):
        driver = self.driver(**settings)
        driver.do("resize", "", 4 * MB)
        driver.do("save", "a b.h5", 1, words)
        return driver

    def test_every_format_opens(self):
        site, driver = self.serve(), self.driver()
        samples = [
            "safetensors/sharded/",
            "torch/sharded/",
            "tf/modules/",
            "tfjs/layers_model/",
            "keras/mlp/mlp.keras",
        ]
        samples += [
            "numpy/compressed/weights.npz",
            "gguf/split/tiny-00001-of-00003.gguf",
            "hdf5/filters/data.h5",
        ]
        (self.folder / "data").symlink_to(DATA)
        for sample in samples + ["dcp/two_ranks/step_2000/", "golden/linked.h5"]:
            driver.do("open", f"{site}/data/{sample}")
        for sample in samples[::2]:
            self.run_program("H5CKPT", "diff", f"data/{sample}", f"{site}/data/{sample}")

    def test_servers_of_all_habits(self):
        def ignore_ranges(handler, headers):
            handler.answer(200, (self.folder / "a b.h5").read_bytes())
            return True

        def hide_size(handler, headers):
            headers["Content-Range"] = re.sub(r"/\d+", "/*", headers.get("Content-Range", ""))

        def weaken(handler, headers):
            headers["ETag"] = "W/" + headers["ETag"]

        def hide_version(handler, headers):
            del headers["ETag"]

        driver = self.saved_driver()
        for habit in [None, weaken, ignore_ranges, hide_size, hide_version]:
            url = self.serve(habit) + "/a b.h5"
            driver.do("save", "a b.h5", 1)
            self.assertEqual(driver.do("restore", url), 1)
            driver.do("open", url)
            driver.do("save", "a b.h5", 2)
            if habit in (None, weaken):
                self.assert_fails(driver.ask("restore"), "IO", "replaced or deleted")
            else:
                self.assertEqual(driver.do("restore"), 1)

    def test_another_range_than_was_asked_for_is_refused(self):
        def shift(handler, headers):
            headers["Content-Range"] = re.sub(r" [1-9]\d*-", " 1-", headers["Content-Range"])

        self.assert_fails(
            self.saved_driver().ask("open", self.serve(shift) + "/a b.h5"), "IO", "did not give"
        )

    def test_secrets_do_not_follow_a_redirect(self):
        driver = self.saved_driver("parts", AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
        site = self.serve()
        hub = Server(lambda h: h.answer(302, b"moved", {"Location": site + h.path.partition("?")[0]}))
        self.addCleanup(hub.close)
        self.assertEqual(driver.do("restore", f"http://me:word@localhost:{hub.port}/a%20b.h5?{QUERY}"), 1)
        basic = "Basic " + base64.b64encode(b"me:word").decode()
        self.assertEqual({request.headers["Authorization"] for request in hub.log}, {basic})
        self.assertEqual({request.path for request in hub.log if "?" in request.path}, {f"/a%20b.h5?{QUERY}"})
        for request in self.server.log:
            self.assertNotRegex(f"{request.path} {request.headers}", "Authorization|signature")

    def test_secrets_are_in_no_message_and_no_checkpoint(self):
        driver, site = self.saved_driver(), self.serve().replace("//", "//me:a-secret-word@")
        url = f"{site}/a b.h5?{QUERY}"
        (self.folder / "text").write_text("no checkpoint")
        said = [driver.ask("open", f"{site}/{name}?{QUERY}").message for name in ("missing", "text", "")]
        said += [driver.ask(command, url, 1).message for command in ("save", "manage")]
        self.assertIn("404: NoSuchKey", said[0])
        said += [self.run_program("H5CKPT", "cat", url, "missing", status=2)]
        said += [self.run_program("H5CKPT", "set", url, "@a", "b", status=2)]
        said += [self.run_program("H5CKPT", "verify", url)]
        for text in said:
            self.assertIn(f"http://127.0.0.1:{self.server.port}/", text)
        said += [self.run_program("H5CKPT", "convert", url, "copy.h5", "--base", url)]
        self.assertNotIn("a-secret", "".join(said))
        self.assertNotIn(b"a-secret", (self.folder / "copy.h5").read_bytes())

    def test_a_name_in_a_file_stays_in_its_folder(self):
        site, driver = self.serve(), self.driver()
        shutil.copytree(DATA / "tf/modules", self.folder / "outside")
        os.mkdir(self.folder / "in")
        for name in ["../outside/ckpt-1", "%2e%2e/outside/ckpt-1", "x?y#z", f"{self.folder}/outside/ckpt-1"]:
            (self.folder / "in/m.index.json").write_text(
                json.dumps({"weight_map": {"w": name + ".safetensors"}})
            )
            (self.folder / "in/checkpoint").write_text(f'model_checkpoint_path: "{name}"')
            for head in ("m.index.json", "checkpoint"):
                self.assertNotEqual(driver.ask("open", f"{site}/in/{head}").status, "OK")
        for request in self.server.log:
            self.assertRegex(os.path.normpath(unquote(request.path)), "^/in/")
            self.assertNotIn("?", request.path)
        self.assert_fails(driver.ask("open", site), "INVALID", "no file")

    def test_tls_is_verified_and_never_given_up(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        self.run_program("openssl", *request.split(), "-keyout", "key.pem", "-out", "ca.pem")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "ca.pem", self.folder / "key.pem")
        plain_site, plain = self.serve(), self.server
        url = self.serve(tls=tls) + "/a b.h5"
        driver = self.saved_driver(AWS_CA_BUNDLE="ca.pem")
        self.assertEqual(driver.do("fork", url), 1)
        self.assert_fails(self.driver().ask("open", url), "IO", "certificate")
        self.assert_fails(driver.ask("open", url.replace("localhost", "127.0.0.1")), "IO", "certificate")
        self.server.respond = lambda handler: handler.answer(
            302, b"", {"Location": plain_site + handler.path}
        )
        self.assert_fails(driver.ask("open", url), "IO", "http")
        self.assertEqual(plain.log, [])


main(needs_store=False)
