// A map that shows one place at a time.
import { background } from "./background.js";

const STYLE = { color: "#17573f", fillColor: "#f6c445", fillOpacity: 0.4, weight: 2, interactive: false };

export function makeMap(element) {
  const settings = JSON.parse(document.getElementById("map-settings").textContent);
  element.hidden = false;
  const map = L.map(element, { scrollWheelZoom: false, worldCopyJump: true, fadeAnimation: false, maxZoom: 18 });
  map.setView(settings.centre, settings.zoom).attributionControl.setPrefix(false);
  background(settings, map).addTo(map);
  const marks = L.layerGroup().addTo(map);

  function mark(place) {
    marks.clearLayers();
    if (!place) return;
    const centre = [place.latitude, place.longitude];
    if (place.uncertainty) L.circle(centre, { ...STYLE, radius: place.uncertainty }).addTo(marks);
    L.circleMarker(centre, { ...STYLE, radius: 6, fillOpacity: 1 }).addTo(marks);
  }

  /** Without tiles there are only coasts and towns to go by, so the view stays wide enough to hold some. */
  function show(place, maxZoom = settings.tiles ? 18 : 10) {
    mark(place);
    const side = Math.max(4 * (place.uncertainty || 0), 2000);
    map.fitBounds(L.latLng(place.latitude, place.longitude).toBounds(side), { animate: false, maxZoom });
  }

  return { map, settings, mark, show };
}
