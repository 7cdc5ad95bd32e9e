// Shows the flags of the chosen answer beside the button, and lets "unable to verify" be saved without an answer.
const form = document.querySelector(".verdict");
const flags = new Map([...document.querySelectorAll("[data-flags-of]")].map((each) => [each.dataset.flagsOf, each.textContent]));
const shown = form.querySelector("[data-flags]");

function follow() {
  form.noValidate = form.elements.status.value === "unable to verify";
  const text = (!form.noValidate && flags.get(form.elements.label.value)) || "";
  if (shown.textContent !== text) shown.textContent = text;
}

// An answer that is chosen by its key takes the focus, but makes no change event.
for (const name of ["change", "focusin"]) form.addEventListener(name, follow);
follow();
