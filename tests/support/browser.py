"""A real browser, with no way to any host."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

from tests.support.needs import lacking

# Each piece of text that is drawn, with its size, its contrast by WCAG, and whether a bar cuts it.
_TEXTS = """(root) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of ["white", ...colours]) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) => each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
  return [...root.querySelectorAll("*")].flatMap((each) => {
    const box = each.getBoundingClientRect(), bar = each.closest(".bar")?.getBoundingClientRect();
    const hasText = [...each.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (!hasText || !box.width || (bar && box.top >= bar.bottom)) return [];
    const style = getComputedStyle(each), pair = [luminance([style.color]), luminance(behind(each))];
    const isCut = bar ? box.right > bar.right + 1 : each.scrollWidth > each.clientWidth + 1;
    const contrast = Math.max(...pair) / Math.min(...pair);
    return { text: each.textContent, size: parseFloat(style.fontSize), contrast, isCut };
  });
}"""


@contextlib.contextmanager
def chromium():
    program = shutil.which("google-chrome") or shutil.which("chromium") or lacking("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@contextlib.contextmanager
def tabs(browser):
    """Gives a function that opens an address. An error in a page's script fails the test."""
    errors = []
    with contextlib.ExitStack() as opened:

        def visit(url, width=1300, **options):
            tab = opened.enter_context(browser.new_page(viewport={"width": width, "height": 1000}, **options))
            tab.set_default_timeout(60_000)
            tab.on("pageerror", lambda error: errors.append(str(error)))
            tab.goto(url)
            return tab

        yield visit
    assert errors == []


def text_once(tab, expected):
    """All that the page shows, once it shows this."""
    tab.get_by_text(expected).first.wait_for()
    return tab.inner_text("body")


def attachment(tab, name):
    """Unfolds one on the page of a test in Allure, and returns its content."""
    whole = tab.get_by_test_id("test-result-attachment").filter(has=tab.get_by_text(name, exact=True))
    content = whole.locator("pre:visible, [data-testid=html-attachment-preview]")
    whole.wait_for()
    if not content.count():
        whole.get_by_text(name, exact=True).click()
    return content


def illegible(root):
    """The texts under this element that are small, faint or cut."""
    texts = root.evaluate(_TEXTS)
    assert texts
    return [text for text in texts if text["size"] < 12 or text["contrast"] < 4.5 or text["isCut"]]
