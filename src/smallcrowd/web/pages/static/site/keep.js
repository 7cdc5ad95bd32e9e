// Keeps what is typed in a form marked `data-keep`, in this tab, until the site says that it has received it.
// So a reload, the Back button and a sign-in that has run out lose nothing.
// Back also brings back what was received, except with `data-keep="unsent"`, for a page that shows what was saved.
const STORE = "typed";
const NOT_KEPT = ["csrfmiddlewaretoken", "join", "move", "photo", "sighting", "version"];
const { user, posted } = document.body.dataset;
const arrival = performance.getEntriesByType("navigation")[0]?.type;

function change(edit) {
  const kept = JSON.parse(sessionStorage.getItem(STORE)) ?? {};
  edit(kept);
  sessionStorage.setItem(STORE, JSON.stringify(kept));
}

function keep(form) {
  const address = new URL(form.action);
  const name = `${user} ${address.pathname} ${address.searchParams.get("draft") ?? ""}`;
  const fields = () => [...form.elements].filter((each) => each.name && !NOT_KEPT.includes(each.name) && each.matches(":not(button, [type=file])"));
  const propertyOf = (field) => (["checkbox", "radio"].includes(field.type) ? "checked" : "value");
  const keyOf = (field) => (propertyOf(field) === "checked" ? `${field.name} ${field.value}` : field.name);
  const values = () => Object.fromEntries(fields().map((field) => [keyOf(field), field[propertyOf(field)]]));
  const save = (state) => change((kept) => (kept[name] = { state, values: values() }));
  const forget = () => change((kept) => delete kept[name]);

  function restore(typed) {
    const differing = fields().filter((field) => keyOf(field) in typed && typed[keyOf(field)] !== field[propertyOf(field)]);
    for (const field of differing) field[propertyOf(field)] = typed[keyOf(field)];
    if (differing.every((field) => field.type === "hidden")) return;
    const own = form.querySelector("[data-kept]");
    if (own) return (own.hidden = false);
    const note = Object.assign(document.createElement("p"), { className: "note actions", textContent: "We kept what you had typed." });
    const again = Object.assign(document.createElement("a"), { className: "button plain small", href: form.action, textContent: "Start afresh" });
    again.toggleAttribute("data-discard");
    note.append(again);
    form.prepend(note);
  }

  const earlier = JSON.parse(sessionStorage.getItem(STORE))[name];
  // A page that answers a form already shows what was sent.
  if (posted && arrival === "navigate") save("typing");
  else if (earlier && (earlier.state !== "received" || (arrival === "back_forward" && form.dataset.keep !== "unsent"))) restore(earlier.values);
  for (const event of ["input", "change", "unsaved"]) form.addEventListener(event, () => save("typing"));
  form.addEventListener("submit", ({ submitter }) => submitter?.matches("[data-discard]") || save("sent"));
  form.addEventListener("click", ({ target }) => target.matches("[data-discard]") && forget());
  for (const event of ["saved", "discarded"]) form.addEventListener(event, forget);
}

const received = document.querySelector(".note.success");
change((kept) => {
  for (const entry of Object.values(kept)) if (entry.state === "sent") entry.state = received ? "received" : "typing";
});
document.querySelectorAll("form[data-keep]").forEach(keep);
document.querySelector("[data-sign-out]")?.addEventListener("submit", () => {
  sessionStorage.removeItem(STORE);
  indexedDB.deleteDatabase("outbox");
});
