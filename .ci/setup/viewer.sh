# The viewer's tests drive a real browser.
apt_install chromium-headless-shell
