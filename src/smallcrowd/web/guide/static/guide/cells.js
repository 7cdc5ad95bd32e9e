// Records as the cells that they are blurred to. A dot stands in for a cell until it is large enough to see.
import { background } from "../site/background.js";

const settings = JSON.parse(document.getElementById("cells").textContent);
const element = document.querySelector("[data-cells]");
element.hidden = false;
const map = L.map(element, { scrollWheelZoom: false, renderer: L.canvas({ tolerance: 18 }), maxZoom: 14 });
map.attributionControl.setPrefix(false);
const squares = settings.cells.map(([north, east, km]) => L.latLng(north, east).toBounds(km * 1000));
const whole = squares.reduce((all, square) => all.extend(square), L.latLngBounds([]));
if (squares.length) map.fitBounds(whole, { padding: [20, 20], maxZoom: 10, animate: false });
else map.setView(settings.centre, settings.zoom);
background(settings, map).addTo(map);
L.control.scale({ imperial: false }).addTo(map);
const marks = L.layerGroup().addTo(map);

/** A finger covers several marks, and Leaflet would take the one that was drawn last. */
function nearest(point) {
  const away = ([north, east]) => map.latLngToLayerPoint([north, east]).distanceTo(point);
  return settings.cells.reduce((best, cell) => (away(cell) < away(best) ? cell : best));
}

function open([north, east]) {
  const address = new URL(`${element.dataset.cells}#records`, location);
  address.searchParams.set("cell", `${north},${east}`);
  if (settings.rough) address.searchParams.set("rough", "1");
  location.assign(address);
}

function draw() {
  marks.clearLayers();
  settings.cells.forEach(([north, east, km, records], place) => {
    const style = { color: "#17573f", weight: 1.2, fillColor: "#f6c445", fillOpacity: 0.8 };
    const [left, right] = [squares[place].getNorthWest(), squares[place].getNorthEast()].map((corner) => map.project(corner).x);
    const radius = Math.min(11, 4 + 1.5 * Math.log2(records));
    const mark = right - left > 10 ? L.rectangle(squares[place], { ...style, fillOpacity: 0.45 }) : L.circleMarker([north, east], { ...style, radius });
    mark.bindTooltip(`${records} record${records === 1 ? "" : "s"} in this ${km} km cell`).addTo(marks);
    mark.on("click", ({ layerPoint }) => open(nearest(layerPoint)));
  });
}
map.on("zoomend", draw);
draw();
