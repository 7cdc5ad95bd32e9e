// Holds an answer for a moment, so that a slip can be taken back before the tally has been seen.
const HOLD_MILLISECONDS = 3000;

export function holdAnswer(form) {
  const [send, undo, status] = ["[data-send]", "[data-undo]", "[data-holding]"].map((name) => form.querySelector(name));
  const wording = send.textContent;
  let timer = null;

  function show(text) {
    status.textContent = text;
    send.textContent = timer ? "Send now" : wording;
    undo.hidden = !timer;
    form.elements.skip.hidden = Boolean(timer);
  }

  function stop(text = "") {
    if (!timer) return;
    timer = clearTimeout(timer);
    if (document.activeElement === undo) form.focus({ preventScroll: true });
    show(text);
  }

  const takeBack = () => stop("Not sent. Choose again.");
  form.addEventListener("submit", (event) => {
    if (event.submitter?.name === "skip") return stop();
    if (timer) {
      history.replaceState(null, "", form.dataset.back);
      return stop();
    }
    event.preventDefault();
    timer = setTimeout(() => form.requestSubmit(), HOLD_MILLISECONDS);
    show(`Sending “${form.querySelector(".answers :checked ~ span b").textContent}”…`);
  });
  // The second tap of a double tap is no wish to cut the wait short.
  send.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  undo.addEventListener("click", takeBack);
  form.querySelector(".answers").addEventListener("change", () => stop("Not sent. Send the new answer when you are ready."));
  document.addEventListener("keydown", ({ key }) => ["Escape", "Backspace"].includes(key) && takeBack());
  // Whoever leaves during the wait still meant their answer.
  addEventListener("pagehide", () => {
    if (timer) navigator.sendBeacon(form.action, new FormData(form));
    stop();
  });
}
