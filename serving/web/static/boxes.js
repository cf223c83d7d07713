// Boxes over the photo, with labels that stay inside it and off each other.
import { byId, element } from "./elements.js";

export const CROWD = 30;
const colours = new Map();

// A class keeps its colour for the visit. Steps of the golden angle keep the hues apart.
export function colourOf(name) {
  const index = colours.size;
  if (!colours.has(name)) colours.set(name, `hsl(${45 + index * 137.5} 90% ${[62, 78, 70][index % 3]}%)`);
  return colours.get(name);
}

// Rounded down, so that a box shown as 0.80 stays at a threshold of 0.80.
export const scoreText = (score) => (Math.floor(score * 100 + 1e-7) / 100).toFixed(2);

export function showBoxes(detections, { width, height }) {
  const outlines = detections.map(({ name, score, box: [xmin, ymin, xmax, ymax] }) => {
    const box = element("div", element("span", `${name} ${scoreText(score)}`));
    box.className = "box";
    box.style.setProperty("--colour", colourOf(name));
    box.style.left = `${(100 * xmin) / width}%`;
    box.style.top = `${(100 * ymin) / height}%`;
    box.style.width = `${(100 * (xmax - xmin)) / width}%`;
    box.style.height = `${(100 * (ymax - ymin)) / height}%`;
    return box;
  });
  byId("boxes").classList.toggle("crowded", outlines.length > CROWD);
  byId("boxes").replaceChildren(...outlines.reverse()); // The best one lies on top.
  placeLabels();
}

// The best box chooses first: above it, inside at its top or bottom, or below it.
function placeLabels() {
  if (byId("boxes").classList.contains("crowded")) return;
  const frame = byId("frame").getBoundingClientRect();
  const taken = [];
  for (const outline of [...byId("boxes").children].reverse()) {
    const box = outline.getBoundingClientRect();
    const label = outline.firstChild;
    label.style.maxWidth = `${Math.min(frame.width, 260)}px`;
    const { width, height } = label.getBoundingClientRect();
    const left = Math.max(frame.left, Math.min(box.left, frame.right - width));
    const place = [box.top - height, box.top, box.bottom - height, box.bottom]
      .map((top) => ({ left, top, right: left + width, bottom: top + height }))
      .filter(({ top, bottom }) => top >= frame.top - 0.5 && bottom <= frame.bottom + 0.5)
      .find((a) => taken.every((b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top));
    label.classList.toggle("no-room", !place);
    if (!place) continue;
    taken.push(place);
    label.style.left = `${place.left - box.left - outline.clientLeft}px`;
    label.style.top = `${place.top - box.top - outline.clientTop}px`;
  }
}

new ResizeObserver(placeLabels).observe(byId("frame"));
