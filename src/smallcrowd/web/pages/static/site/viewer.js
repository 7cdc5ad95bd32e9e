// Zooming and panning photos. Leaflet already does wheel, pinch and keyboard, so a photo is shown as a flat map.

const photoOf = (image) => ({
  src: image.src,
  alt: image.alt,
  bounds: L.latLngBounds([0, 0], [+image.getAttribute("height"), +image.getAttribute("width")]),
});

export function makeViewer(root) {
  const stage = root.querySelector(".stage");
  let photos = [...stage.querySelectorAll("img")].map(photoOf);
  if (!photos.length) return null;
  const thumbs = [...root.querySelectorAll(".thumbs button")];
  stage.replaceChildren();
  stage.setAttribute("role", "region");
  stage.setAttribute("aria-label", "Photo. Plus and minus zoom, and the arrow keys move.");
  const map = L.map(stage, { crs: L.CRS.Simple, zoomSnap: 0, attributionControl: false, maxBoundsViscosity: 1 });
  let shown = 0;
  let layer = null;

  function show(place) {
    shown = place % photos.length;
    const { src, alt, bounds } = photos[shown];
    const size = map.getSize();
    const whole = Math.log2(Math.min(size.x / bounds.getEast(), size.y / bounds.getNorth()));
    Object.assign(map.options, { minZoom: whole, maxZoom: Math.max(whole + 2, 2) });
    map.setMaxBounds(null).setView(bounds.getCenter(), whole, { animate: false }).setMaxBounds(bounds);
    layer?.remove();
    layer = L.imageOverlay(src, bounds, { alt }).addTo(map);
    thumbs.forEach((thumb, each) => thumb.setAttribute("aria-pressed", each === shown));
    map.fire("zoomlevelschange").fire("zoomend");
  }

  // Until the photo is enlarged, a swipe on it scrolls the page.
  map.on("zoomend", () => map.dragging[map.getZoom() > map.getMinZoom() + 0.01 ? "enable" : "disable"]());
  map.on("resize", ({ oldSize, newSize }) => oldSize.x !== newSize.x && show(shown));
  thumbs.forEach((thumb, place) => thumb.addEventListener("click", () => show(place)));
  show(0);
  const replace = (image) => ((photos = [photoOf(image)]), map.invalidateSize(), show(0));
  return { zoomIn: () => map.zoomIn(), zoomOut: () => map.zoomOut(), next: () => show(shown + 1), replace };
}
