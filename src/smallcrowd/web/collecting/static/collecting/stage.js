// Fetching a task's picture, sound or text ahead of time, and showing it.
import { makeViewer } from "../site/viewer.js";

export function makeStage(root) {
  const [audio, text, frame] = ["audio", "[data-text]", "[data-viewer]"].map((name) => root.querySelector(name));
  let viewer = null;

  /** Resolves to what `show` takes. */
  async function load({ address, text }) {
    if (!address) return text;
    if (audio) return fetch(address).then((reply) => (reply.ok ? reply.blob() : Promise.reject()));
    const image = Object.assign(new Image(), { src: address, alt: "The photo" });
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror }));
    return Object.assign(image, { width: image.naturalWidth, height: image.naturalHeight });
  }

  // A browser plays nothing before the first tap or key.
  const play = () => ((audio.currentTime = 0), audio.play().catch(() => {}));

  function show(content) {
    if (text) Object.assign(text, { textContent: content, scrollTop: 0 });
    else if (audio) URL.revokeObjectURL(audio.src), (audio.src = URL.createObjectURL(content)), play();
    else if (viewer) viewer.replace(content);
    else frame.firstElementChild.append(content), (viewer = makeViewer(frame));
  }

  const zoomIn = () => viewer?.zoomIn();
  return { load, show, hide: () => audio?.pause(), keys: { "+": zoomIn, "=": zoomIn, "-": () => viewer?.zoomOut(), ",": audio && play } };
}
