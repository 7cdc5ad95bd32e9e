// What lies under a map: the site's tiles or, without any, coastlines and towns.
export function background(settings, map) {
  if (settings.tiles) {
    // Leaflet takes the credit as HTML. Tile servers ask who is calling, but need not learn which record.
    const credit = Object.assign(document.createElement("span"), { textContent: settings.attribution });
    return L.tileLayer(settings.tiles, { attribution: credit.innerHTML, referrerPolicy: "origin" });
  }
  const Grid = L.GridLayer.extend({
    createTile(cell) {
      const corner = map.unproject(cell.scaleBy(this.getTileSize()), cell.z);
      const digits = Math.max(0, Math.ceil((cell.z - 5) / 3));
      const tile = L.DomUtil.create("div", "grid-cell");
      tile.textContent = `${corner.lat.toFixed(digits)}, ${corner.lng.toFixed(digits)}`;
      tile.setAttribute("aria-hidden", "true");
      return tile;
    },
  });
  // The coastlines are too rough for a closer view, which has the grid instead.
  const coasts = L.tileLayer("/map/{z}/{x}/{y}.svg", { maxZoom: 12, attribution: "Coasts: GSHHG. Towns: GeoNames" });
  return L.layerGroup([coasts, new Grid({ tileSize: 128, minZoom: 13 })]);
}
