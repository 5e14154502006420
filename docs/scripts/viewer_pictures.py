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
    "growing": (1100, 720, "view=map&area=24576,20480,5120,4096"),
    "terrain": (1100, 620, "view=terrain&x=1250&z=1010&distance=620&yaw=52&pitch=-19"),
    "voxels": (1100, 660, "view=voxels&x=1330&y=83&z=1150&yaw=45&pitch=-14"),
    "cave": (690, 460, "view=voxels&x=1157&y=12.6&z=651&pitch=-12&range=2&horizon=0"),
    "fluids": (690, 460, "view=voxels&x=636&y=65&z=557&yaw=172&pitch=-12&range=3&horizon=0"),
    "bakes": (1280, 800, "view=bakes"),
    "world": (1200, 640, "view=world"),
}


def take(page: Page, url: str, name: str) -> None:
    width, height, address = VIEWS[name]
    page.goto("about:blank")
    page.set_viewport_size({"width": width, "height": height})
    page.goto(f"{url}/#world={'frontier' if name == 'growing' else 'island'}&{address}")
    page.locator("main[aria-busy=false]").wait_for()
    if name == "map":
        page.get_by_role("application").click()
        page.get_by_role("link", name="Fly here").wait_for()
    if name == "bakes":
        page.get_by_label("Preset").select_option("harbour")
        page.get_by_label("Feature", exact=True).select_option("5. river: Aire")
        page.locator("canvas.draft:not(.stale)").wait_for()
    Image.open(io.BytesIO(page.screenshot())).save(PICTURES / f"{name}.webp", quality=72, method=6)


if __name__ == "__main__":
    url, *names = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        for name in names or VIEWS:
            take(page, url, name)
