"""A visit to a site in Chromium. Every page that is checked goes through axe at two widths."""

from axe_playwright_python.sync_playwright import Axe

from support.sites import PASSWORD

WIDTHS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 320, "height": 640}}
RULES = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}

# Links within a sentence are exempt, as in WCAG. A tick box is as large as its label.
SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, select, summary, textarea, input")].filter((it) => {
  const target = it.matches("[type=radio], [type=checkbox]") ? it.labels[0] : it;
  const { width, height } = target.getBoundingClientRect();
  const amongWords = it.parentElement.innerText.trim() !== it.innerText.trim();
  const inSentence = amongWords && getComputedStyle(it).display === "inline";
  return it.checkVisibility() && !inSentence && Math.min(width, height) < 43.5;
}).map((it) => it.outerHTML.slice(0, 120))"""


class Visit:
    def __init__(self, browser, url):
        self.browser, self.url, self.faults, self.axe = browser, url, [], Axe()

    def open(self, session=None, **options):
        context = self.browser.new_context(base_url=self.url, **{"viewport": WIDTHS["desktop"], **options})
        if session:
            context.add_cookies([{"name": "sessionid", "value": session, "url": self.url}])
        page = context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda line: "Content Security" in line.text and self.faults.append(line.text))
        page.on(
            "request", lambda sent: sent.url.startswith((self.url, "data:", "blob:")) or self.faults.append(sent.url)
        )
        page.on("response", lambda got: got.status in (404, 500) and self.faults.append(f"{got.status} {got.url}"))
        return page

    def sign_in(self, role):
        page = self.open()
        page.goto("/accounts/login/")
        page.get_by_label("Email").fill(f"{role}@example.org")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign In").click()
        page.wait_for_url("/")
        return page

    def check(self, page, touch=False):
        page.wait_for_load_state()
        page.evaluate(self.axe.axe_script)
        for name, size in reversed(WIDTHS.items()):
            page.set_viewport_size(size)
            found = page.evaluate("async (rules) => (await axe.run(rules)).violations", RULES)
            self.faults += [f"{page.url} {name} {each['id']} {each['nodes'][0]['html']}" for each in found]
            if page.evaluate("() => document.documentElement.scrollWidth > innerWidth"):
                self.faults.append(f"{page.url} scrolls sideways on a {name}")
            if touch and name == "phone":
                self.faults += [f"{page.url} is under 44 px: {each}" for each in page.evaluate(SMALL_TARGETS)]
