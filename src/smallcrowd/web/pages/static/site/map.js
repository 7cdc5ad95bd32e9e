// Shows a record's place.
import { makeMap } from "./marking.js";

const { settings, show } = makeMap(document.querySelector("[data-map]"));
show({ ...settings, uncertainty: settings.radius });
