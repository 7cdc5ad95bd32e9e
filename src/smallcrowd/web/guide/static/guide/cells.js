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

const FINGER_PIXELS = 4;
let drawn = [];

/** Leaflet would take the mark that was drawn last. A dot under the finger comes first, then the least square around it. */
function tapped(layerPoint) {
  const latlng = map.layerPointToLatLng(layerPoint);
  const away = ({ cell: [north, east] }) => map.latLngToLayerPoint([north, east]).distanceTo(layerPoint);
  const nearest = [...drawn].sort((one, other) => away(one) - away(other));
  const around = nearest.filter(({ square }) => square.contains(latlng)).sort((one, other) => one.cell[2] - other.cell[2]);
  return (nearest.find((each) => each.radius && away(each) <= each.radius + FINGER_PIXELS) ?? around[0] ?? nearest[0]).cell;
}

function open([north, east]) {
  const address = new URL(`${element.dataset.cells}#records`, location);
  address.searchParams.set("cell", `${north},${east}`);
  if (settings.rough) address.searchParams.set("rough", "1");
  location.assign(address);
}

function draw() {
  marks.clearLayers();
  drawn = settings.cells.map((cell, place) => {
    const [north, east, km, records] = cell;
    const style = { color: "#17573f", weight: 1.2, fillColor: "#f6c445", fillOpacity: 0.8 };
    const [left, right] = [squares[place].getNorthWest(), squares[place].getNorthEast()].map((corner) => map.project(corner).x);
    const radius = right - left > 10 ? 0 : Math.min(11, 4 + 1.5 * Math.log2(records));
    const mark = radius ? L.circleMarker([north, east], { ...style, radius }) : L.rectangle(squares[place], { ...style, fillOpacity: 0.45 });
    mark.bindTooltip(`${records} record${records === 1 ? "" : "s"} in this ${km} km cell`).addTo(marks);
    mark.on("click", ({ originalEvent }) => open(tapped(map.mouseEventToLayerPoint(originalEvent))));
    return { cell, radius, square: squares[place] };
  });
}
map.on("zoomend", draw);
draw();
