// Choosing a place on a card. Whatever is in its field is read by the site, and marked on its map.
import { makeMap } from "./marking.js";

const FINGER_PIXELS = 4;
const CLOSE_METRES = 300;
const WIDE_ZOOM = 5;
const distance = (metres) => (metres < 1000 ? `${Math.ceil(metres)} m` : `${Math.round(metres / 1000)} km`);
const written = ({ latitude, longitude, uncertainty }) => `${latitude.toFixed(5)}, ${longitude.toFixed(5)} ±${Math.ceil(uncertainty)} m`;
const followers = new WeakMap();

/** Returns a function that brings the map up to date. */
function setUp(card) {
  const field = card.querySelector("[name$=place]:not([type=hidden], button)");
  const [status, locate, useTap] = ["map-status", "locate", "use-tap"].map((name) => card.querySelector(`[data-${name}]`));
  const { map, mark, show } = makeMap(card.querySelector("[data-place-map]"));
  let [shown, pointed, tap] = [null, null, null];

  function follow() {
    const { place = "null", text, town } = card.querySelector("[data-place]")?.dataset ?? {};
    map.invalidateSize();
    if (text !== undefined && text !== field.value) return;
    // A town is only a starting point, which any tap improves on.
    if (town !== undefined) pointed = { text, uncertainty: Infinity };
    if (place === "null" || text === pointed?.tapped) mark(JSON.parse(place));
    else if (place !== shown) show(JSON.parse(place), card.querySelector("[name$=sure]") ? WIDE_ZOOM : undefined);
    shown = place;
  }

  function write(text) {
    field.value = text;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function takeTap() {
    pointed = { text: written(tap), tapped: written(tap), uncertainty: tap.uncertainty };
    write(pointed.text);
    mark(tap);
    if (tap.uncertainty < CLOSE_METRES) return;
    map.setView([tap.latitude, tap.longitude], map.getZoom() + 3, { animate: false });
    status.textContent = "Tap again to be more exact.";
  }

  field.addEventListener("input", () => ([status.textContent, useTap.hidden] = ["", true]));
  card.addEventListener("click", (event) => {
    const offer = event.target.closest("[name=use_place]");
    if (!offer) return;
    event.preventDefault();
    const text = offer.value.replace(/^\d+ /, "");
    pointed = "town" in offer.dataset ? { text, uncertainty: Infinity } : null;
    write(text);
  });
  map.on("click", ({ latlng, containerPoint }) => {
    const uncertainty = latlng.distanceTo(map.containerPointToLatLng(containerPoint.add([FINGER_PIXELS, 0])));
    tap = { latitude: latlng.lat, longitude: latlng.wrap().lng, uncertainty };
    const unread = !card.querySelector("[data-place]") && !/\d/.test(field.value);
    if (!field.value.trim() || unread || (field.value === pointed?.text && uncertainty < 1.1 * pointed.uncertainty)) return takeTap();
    status.textContent = `Your place is unchanged. That tap is only good to ${distance(uncertainty)}.`;
    useTap.hidden = false;
  });
  useTap.addEventListener("click", takeTap);

  locate.hidden = !navigator.geolocation;
  locate.addEventListener("click", () => {
    [status.textContent, useTap.hidden] = ["Finding you…", true];
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => write(written({ latitude: coords.latitude, longitude: coords.longitude, uncertainty: coords.accuracy })),
      () => (status.textContent = "Your device gave no location. Use the map, or type the place."),
      { enableHighAccuracy: true, timeout: 20000 },
    );
  });
  return follow;
}

/** A day out may have forty cards, so only those that are open get a map. */
function followAll() {
  for (const card of document.querySelectorAll(".particulars[open]")) {
    if (!followers.has(card)) followers.set(card, setUp(card));
    followers.get(card)();
  }
}

for (const event of ["redrawn", "toggle"]) document.addEventListener(event, followAll, true);
followAll();
