"""Take the pictures of docs/viewer.md: `viewer_pictures.py URL [NAME…]`.

The service at URL must hold the presets `island` and `frontier`, each baked as it is under its name.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

PICTURES = Path(__file__).resolve().parents[1] / "pictures" / "viewer"
PATIENCE_MILLISECONDS = 600_000  # for a machine with no graphics card
# Each picture's window, and its address.
VIEWS = {
    "map": (1100, 660, "view=map&overlays=rivers,lakes,deltas&x=1000&z=960&zoom=2"),
    "growing": (1100, 720, "view=map&area=38912,34816,5120,4096"),
    "terrain": (1100, 620, "view=terrain&x=1250&z=1010&distance=620&yaw=52&pitch=-19"),
    "voxels": (1100, 660, "view=voxels&x=1290&y=90&z=1090&yaw=45&pitch=-14"),
    "cave": (690, 460, "view=voxels&x=1146&y=15.6&z=1141&yaw=225&pitch=-12&range=2&horizon=0"),
    "fluids": (690, 460, "view=voxels&x=860&y=86&z=524&yaw=264&pitch=-2&range=3&horizon=0"),
    "sketch": (1100, 880, "view=map&x=1330&z=760&zoom=3"),
    "bakes": (1280, 800, "view=bakes"),
    "world": (1200, 640, "view=world"),
}


def take(page: Page, url: str, name: str) -> None:
    width, height, address = VIEWS[name]
    page.set_viewport_size({"width": width, "height": height})
    page.goto(f"{url}/#world={'frontier' if name == 'growing' else 'island'}&{address}")
    page.locator("main[aria-busy=false]").wait_for()
    if name == "map":
        page.get_by_role("application").click()
        page.get_by_role("link", name="Fly here").wait_for()
    if name == "sketch":
        page.get_by_text("Sketch", exact=True).click()
        page.get_by_role("button", name="Ridge").click()
        for place in (560, 330), (660, 350), (740, 430):
            page.mouse.click(*place)
        page.keyboard.press("Enter")
        page.get_by_label("Point", exact=True).select_option(index=2)
        page.locator(".reach").wait_for()
    if name == "bakes":
        page.get_by_label("Preset").select_option("harbour")
        page.get_by_label("Feature", exact=True).select_option("5. river: Aire")
        page.locator("canvas.draft:not(.stale)").wait_for()
    Image.open(io.BytesIO(page.screenshot())).save(PICTURES / f"{name}.webp", quality=72, method=6)


if __name__ == "__main__":
    url, *names = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium")
        )
        for name in names or VIEWS:
            with browser.new_page() as page:  # with storage of its own, so that no sketch carries over
                page.set_default_timeout(PATIENCE_MILLISECONDS)
                take(page, url, name)
