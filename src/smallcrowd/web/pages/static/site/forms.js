// What holds for every form: a second tap sends nothing, and a refused form shows why.
// `accounts/repeats.py` sees to the repeats that get past this.
const PATIENCE_MILLISECONDS = 10000;
let sending = null;

function rest() {
  sending?.button?.removeAttribute("aria-busy");
  clearTimeout(sending?.timer);
  sending = null;
}

// By the second tap of a double tap, another button or another page may lie under the finger.
addEventListener("click", (event) => {
  if (event.detail < 2 || event.target.closest("button")?.type !== "submit") return;
  event.preventDefault();
  event.stopPropagation();
}, true);

addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (sending?.form === event.target && sending.button === event.submitter) return event.preventDefault();
  rest();
  // A download leaves the page as it is, and a stalled request may need sending again.
  sending = { form: event.target, button: event.submitter, timer: setTimeout(rest, PATIENCE_MILLISECONDS) };
  event.submitter?.setAttribute("aria-busy", "true");
});
for (const event of ["input", "pageshow"]) addEventListener(event, rest);

// Other scripts move things and take the focus as they start, so this waits for them.
addEventListener("load", () => {
  const error = document.querySelector("[data-refused], .errorlist li") ?? document.querySelector(".note.error[role]");
  if (!error) return;
  for (let folded; (folded = error.closest("details:not([open])")); ) folded.open = true;
  const { top, bottom } = error.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) error.scrollIntoView({ block: "center" });
  error.closest(".field")?.querySelector("[aria-invalid=true]")?.focus({ preventScroll: true });
});
