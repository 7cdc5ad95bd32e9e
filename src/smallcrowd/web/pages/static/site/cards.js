// Brings a form's cards up to date with the site's drawing of them, without disturbing whoever is typing.
const fieldsOf = (root) => [...root.querySelectorAll(":is(input, select, textarea)[name]")].filter((each) => !each.closest("[data-part], [data-key-aid]"));

/** What each field says, for `update` to tell which have been changed since. */
export const snapshot = (list) => new Map(fieldsOf(list).map((field) => [field, field.value]));

export function update(list, html, sent, whole) {
  const fresh = [...Object.assign(document.createElement("template"), { innerHTML: html }).content.children];
  const [focused, wasAlone] = [document.activeElement, list.children.length === 1 && list.firstElementChild];
  const home = focused.closest("[data-sighting]");
  const cards = fresh.map((card) => {
    const old = document.getElementById(card.id);
    return old ? (mend(old, card, sent), old) : card;
  });
  if (whole) {
    for (const old of [...list.children]) if (!cards.includes(old)) old.remove();
    cards.forEach((card, place) => list.children[place] === card || list.insertBefore(card, list.children[place] ?? null));
    if (cards.length === 1) cards[0].querySelector(".particulars").open = true;
    else if (wasAlone && home !== wasAlone) wasAlone.querySelector(".particulars").open = false;
  }
  if (home && document.activeElement !== focused) {
    const twin = focused.isConnected ? focused : focused.id && document.getElementById(focused.id);
    (twin || (home.isConnected ? home : cards[0]).querySelector("h2")).focus({ preventScroll: true });
  }
  list.dispatchEvent(new Event("redrawn", { bubbles: true }));
}

function mend(card, fresh, sent) {
  const values = new Map(fieldsOf(fresh).map((field) => [field.name, field.value]));
  for (const field of fieldsOf(card)) {
    if (sent.get(field) === field.value && values.get(field.name) !== field.value) field.value = values.get(field.name);
  }
  for (const part of fresh.querySelectorAll("[data-part]")) {
    const old = card.querySelector(`[data-part=${part.dataset.part}]`);
    for (const box of part.querySelectorAll("[type=checkbox]")) {
      const before = [...old.querySelectorAll("[type=checkbox]")].find(({ value }) => value === box.value);
      if (before) Object.assign(box, { defaultChecked: before.defaultChecked, checked: before.checked });
    }
    // Drawing the same again would take a button from under a finger.
    if (old.innerHTML !== part.innerHTML) old.replaceChildren(...part.childNodes);
  }
}
