"""What the tests of the page share. Without playwright, the fixture `browser` skips them."""

try:
    from playwright.sync_api import expect, sync_playwright
except ImportError:
    expect = sync_playwright = None

PHONE = {"width": 375, "height": 740}
LAPTOP = {"width": 1280, "height": 720}
