// Choosing a place. Whatever is in the field is read by the site, marked on the map and described.
import "./keep.js";
import { makeMap } from "./marking.js";
import { post } from "./post.js";

const PAUSE_MILLISECONDS = 200;
const FINGER_PIXELS = 4;
const CLOSE_METRES = 300;
const WIDE_ZOOM = 5;
const field = document.getElementById("id_place");
const [reading, status, locate, useTap] = ["reading", "map-status", "locate", "use-tap"].map((name) => document.querySelector(`[data-${name}]`));
const { map, mark, show } = makeMap(document.querySelector("[data-place-map]"));
const distance = (metres) => (metres < 1000 ? `${Math.ceil(metres)} m` : `${Math.round(metres / 1000)} km`);
let [place, pointed, tap, timer, asked, shown] = [null, null, null, null, 0, null];

async function follow() {
  const [turn, text] = [++asked, field.value];
  const reply = await post(reading.dataset.reading, field.form, ["place", "photo"]).catch(() => null);
  if (turn !== asked) return;
  // Drawing the same again would take a button from under a finger.
  if (reply?.html !== shown) {
    const sure = field.form.elements.sure?.checked && field.form.elements.sure.value;
    reading.innerHTML = reply?.html ?? "";
    if (field.form.elements.sure) field.form.elements.sure.checked = field.form.elements.sure.value === sure;
    shown = reply?.html;
  }
  if (!reply && text) status.textContent = "The place cannot be shown. Check your connection, and that you are signed in.";
  const same = JSON.stringify(reply?.place) === JSON.stringify(place);
  place = reply?.place;
  if (!place || text === pointed?.tapped) mark(place);
  else if (!same) show(place, field.form.elements.sure ? WIDE_ZOOM : undefined);
}

function write(text) {
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function written({ latitude, longitude, uncertainty }) {
  return `${latitude.toFixed(5)}, ${longitude.toFixed(5)} ±${Math.ceil(uncertainty)} m`;
}

function takeTap() {
  pointed = { text: written(tap), tapped: written(tap), uncertainty: tap.uncertainty };
  write(pointed.text);
  mark(tap);
  if (tap.uncertainty < CLOSE_METRES) return;
  map.setView([tap.latitude, tap.longitude], map.getZoom() + 3, { animate: false });
  status.textContent = "Tap again to be more exact.";
}

field.addEventListener("input", () => {
  [status.textContent, useTap.hidden] = ["", true];
  clearTimeout(timer);
  timer = setTimeout(follow, PAUSE_MILLISECONDS);
});
field.form.addEventListener("photos", follow);
reading.addEventListener("click", (event) => {
  if (event.target.name !== "use_place") return;
  event.preventDefault();
  // A town is only a starting point, which any tap improves on. Mended coordinates are the person's own.
  pointed = place ? null : { text: event.target.value, uncertainty: Infinity };
  write(event.target.value);
  field.focus({ preventScroll: true });
});
map.on("click", ({ latlng, containerPoint }) => {
  const uncertainty = latlng.distanceTo(map.containerPointToLatLng(containerPoint.add([FINGER_PIXELS, 0])));
  tap = { latitude: latlng.lat, longitude: latlng.wrap().lng, uncertainty };
  if (!field.value.trim() || (field.value === pointed?.text && uncertainty < 1.1 * pointed.uncertainty)) return takeTap();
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
if (field.value) follow();
