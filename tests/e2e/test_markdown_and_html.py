"""Markdown and HTML put the verdict first, and names from a trace stay text everywhere."""

import html
import json
import re
import shutil
from html.parser import HTMLParser

import pytest

from shadowing import Shadowing, bundle, newest_trace

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp ```\n# @everyone [a](b) \x1b[2J\x07\u202e"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# Runs in a page that frames the report, since the report itself allows no script.
MEASURE = """<pre id="result"></pre>
<iframe src="report.html" style="color-scheme:light" width="1200" height="800"></iframe>
<iframe src="report.html" style="color-scheme:dark" width="700" height="800"></iframe>
<script>
const box = element => element.getBoundingClientRect();
function measure(page) {
  const all = query => [...page.querySelectorAll(query)];
  return {
    tags: [...new Set(all('*').map(element => element.localName))],
    heading: page.querySelector('h1').innerText,
    background: getComputedStyle(page.body).backgroundColor,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fix_bottom: box(page.querySelector('pre.command')).bottom,
    faulty: all('g.faulty text').map(element => element.textContent),
    spilled: all('svg g').filter(g => box(g.lastChild).right > box(g.children[1]).right).length,
    open: all('details[open]').map(element => element.innerText),
  };
}
onload = () => result.textContent = JSON.stringify([0, 1].map(i => measure(frames[i].document)));
</script>"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}


def outside_code(markdown):
    """What GitHub would interpret: all but fenced blocks and code spans."""
    markdown = re.sub(r"(?ms)^(`{3,})text\n.*?^ {0,3}\1`*$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)


@pytest.fixture
def hostile(shop):
    """A good trace, and a bundle with the name in its paths, its variables and its log."""
    fault = Shadowing(shop, old_directory=HOSTILE)
    shop.trace(*fault.command)
    good = newest_trace(shop)
    plugin = shop.library(f"lib{HOSTILE}.so", needs=[fault.user], runpath=str(fault.user.parent))
    environment = {**fault.broken, "CUDA_HOME": HOSTILE}
    report = shop.trace(shop.loader(), f"?{HOSTILE}", plugin, env=environment)
    assert report.codes == ["shadowed-library"]
    log = shop.write("job.log", f"````\n</details></pre>{HOSTILE}")
    return good, bundle(shop, "--log", log)


def test_hostile_names_stay_text(shop, hostile):
    for command in [["report", hostile[1]], ["diff", *hostile]]:
        text, markdown, page = (
            shop.cudatrace(*command, "--format", form).stdout
            for form in ["text", "markdown", "html"]
        )
        assert "<img src=x" in text and "<img src=x" in markdown and "&lt;img src=x" in page
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]|\n# @everyone", text)
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", markdown + page)
        assert not re.search(r"img|@everyone|\[a\]|`", outside_code(markdown))
        assert not Page(page).tags & {"img", "script", "link", "a"}
        assert not Page(page).attributes & {"src", "href", "onerror"}


def test_markdown_has_the_verdict_on_top_and_details_folded(shop):
    fault = Shadowing(shop)
    report = shop.trace(*fault.command, env=fault.broken)
    markdown = shop.cudatrace("report", "--format", "markdown").stdout
    top, folded = markdown.split("<details>", 1)
    assert top.startswith("### cudatrace verdict: failed\n") and report.fix["command"] in top
    assert "glibc" in folded
    assert markdown.count("<details>") == markdown.count("</details>")


def test_graph_marks_the_edge_from_the_library_in_need(shop):
    fault = Shadowing(shop)
    shop.trace(shop.loader(), fault.old, fault.user)
    page = shop.cudatrace("report", "--format", "html").stdout
    boxes = re.findall(r'<g class="(\w+)".*?x="(\d+)" y="\d+" width="(\d+)".*?>(lib[\w.]+)<', page)
    kinds = sorted((kind, name) for kind, _, _, name in boxes)
    assert kinds == [
        ("cuda", fault.user.name),
        ("cuda", fault.old.name),
        ("faulty", fault.old.name),
    ]
    (right,) = [int(x) + int(width) for _, x, width, name in boxes if name == fault.user.name]
    assert re.findall(r'<path class="faulty" d="M(\d+)', page) == [str(right)]


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_page_in_a_browser_light_and_dark(shop, hostile):
    shop.cudatrace("report", "--format", "html", "--output", "report.html", hostile[1])
    done = shop.run(
        CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
        "--dump-dom", shop.write("measure.html", MEASURE).as_uri(),
    )  # fmt: skip
    pages = json.loads(html.unescape(re.search('"result">(.*?)</pre>', done.stdout)[1]))
    assert [seen["background"] for seen in pages] == ["rgb(255, 255, 255)", "rgb(15, 19, 25)"]
    for seen in pages:
        assert seen["heading"] == "cudatrace verdict: failed"
        assert "svg" in seen["tags"] and "img" not in seen["tags"]
        assert seen["overflow"] == seen["spilled"] == 0 and seen["fix_bottom"] < 800
        assert seen["faulty"] == ["libnvJitLink.so.12"]
        assert re.search("LD_LIBRARY_PATH entry 1.*<img src=x.*chosen", seen["open"][-1])
