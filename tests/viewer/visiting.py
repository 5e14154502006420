"""A browser tab, with all that it logs and requests."""

import io
import re
import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect


class Visit:
    def __init__(self, context):
        self.page, self.errors, self.requests = context.new_page(), [], []
        self.refusals = set()  # the statuses that a test provokes, with 0 for no answer; Chromium logs each as an error
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        context.on("request", lambda request: self.requests.append(request.url))

    def _logged(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} at {message.location['url']}")

    def go(self, service, **view):
        self.origin = service.url
        self.page.goto("about:blank")
        self.page.goto(f"{service.url}/#{urlencode(view)}")
        return self.page

    def open(self, service, **view):
        self.go(service, **view)
        self.settle()
        return self.page

    def settle(self):
        self.page.wait_for_function("() => document.querySelector('main').ariaBusy === 'false'", polling=30)

    def switch_to(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(self.page.locator("[aria-current]")).to_have_text(view)
        self.settle()

    def until_address(self, key, condition):
        """Wait until a number in the address, which `condition` calls `value`, meets it."""
        value = f"Number.parseFloat(new URLSearchParams(location.hash.slice(1)).get('{key}'))"
        self.page.wait_for_function(f"() => (value => {condition})({value})", polling=30)

    @property
    def address(self):
        return dict(parse_qsl(self.page.evaluate("location.hash")[1:]))

    def facts(self, label):
        """The names and values that a panel lists."""
        parts = self.page.get_by_label(label, exact=True).locator("dt, dd").all_text_contents()
        return dict(zip(parts[::2], parts[1::2], strict=True))

    def picture(self, side=240):
        """RGB of the middle of the view, which no panel covers."""
        box = self.page.locator("main").bounding_box()
        corner = {"x": box["x"] + (box["width"] - side) / 2, "y": box["y"] + (box["height"] - side) / 2}
        shot = self.page.screenshot(clip=corner | {"width": side, "height": side})
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)

    def tab_to(self, target):
        """Reach a control with the Tab key alone."""
        target.wait_for()
        node = target.element_handle()
        for _ in range(100):
            if node.evaluate("node => node === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def assert_clean(self):
        def provoked(error):
            status = re.match(r"Failed to load resource: (?:net::|.* status of (\d+))", error)
            return status and int(status[1] or 0) in self.refusals

        hosts = {urlsplit(url.removeprefix("blob:")).netloc for url in self.requests}
        assert all(map(provoked, self.errors)), self.errors
        assert hosts == {urlsplit(self.origin).netloc}, hosts


def ascii_grid(heights, cell=90):
    header = f"ncols {heights.shape[1]}\nnrows {heights.shape[0]}\nxllcorner 0\nyllcorner 0\ncellsize {cell}\n"
    return header + "\n".join(" ".join(map(str, row)) for row in heights)


def copy_world(island, service, name):
    shutil.copytree(island.path, service.data / "worlds" / name)


def edit(service, *edits, world="island"):
    reply = service.http.post(f"/v1/worlds/{world}/edits", json={"edits": edits})
    assert reply.status_code == 200, reply.text
