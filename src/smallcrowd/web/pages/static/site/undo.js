// Holds an answer for a moment, so that a slip can be taken back before the tally has been seen.
const HOLD_MILLISECONDS = 3000;

export function holdAnswer(form) {
  const [send, undo, status] = ["[data-send]", "[data-undo]", "[data-holding]"].map((name) => form.querySelector(name));
  const wording = send.textContent;
  const chosen = () => form.querySelector(".answers :checked ~ span b").textContent;
  let [state, timer] = ["choosing", null];

  /** Undo keeps its place once the answer has gone, or a late tap on it would land on Skip. */
  function enter(next, text = "") {
    state = next;
    clearTimeout(timer);
    if (document.activeElement === undo) form.focus({ preventScroll: true });
    status.textContent = text;
    send.textContent = { choosing: wording, holding: "Send now", sent: "Send again" }[state];
    undo.hidden = state === "choosing";
    undo.disabled = state === "sent";
    form.elements.skip.hidden = form.elements.skip.disabled = state !== "choosing";
  }

  const takeBack = (text = "Not sent. Choose again.") => state === "holding" && enter("choosing", text);
  form.addEventListener("submit", (event) => {
    if (event.submitter?.name === "skip" || state === "sent") return;
    if (state === "holding") {
      history.replaceState(null, "", form.dataset.back);
      return enter("sent", `“${chosen()}” is sent, and can no longer be undone.`);
    }
    event.preventDefault();
    enter("holding", `Sending “${chosen()}”…`);
    timer = setTimeout(() => form.requestSubmit(send), HOLD_MILLISECONDS);
  });
  undo.addEventListener("click", () => takeBack());
  form.querySelector(".answers").addEventListener("change", () => takeBack("Not sent. Send the new answer when you are ready."));
  document.addEventListener("keydown", ({ key }) => ["Escape", "Backspace"].includes(key) && takeBack());
  // Whoever leaves during the wait still meant their answer.
  addEventListener("pagehide", () => {
    if (state === "holding") navigator.sendBeacon(form.action, new FormData(form));
    enter("choosing");
  });
}
