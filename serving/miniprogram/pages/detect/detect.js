const api = require("../../api");

const percent = (part, whole) => `${((100 * part) / whole).toFixed(2)}%`;

const CROWD = 30; // With more boxes, labels would hide the products.
const UNKNOWN = "unknown";
const seen = []; // A class keeps its colour from photo to photo.

function colourOf(name) {
  if (name === UNKNOWN) return "#c9d1cf";
  if (!seen.includes(name)) seen.push(name);
  return `hsl(${(45 + seen.indexOf(name) * 137.5) % 360}, 90%, 68%)`;
}

// What the template shows of an answer at a threshold.
function present({ detections, width, height }, threshold) {
  const shown = detections.filter(({ score }) => score >= threshold);
  const found = shown.map(({ name, box: [xmin, ymin, xmax, ymax] }, id) => ({
    id,
    label: shown.length > CROWD ? "" : name,
    colour: colourOf(name),
    place:
      `left: ${percent(xmin, width)}; top: ${percent(ymin, height)}; ` +
      `width: ${percent(xmax - xmin, width)}; height: ${percent(ymax - ymin, height)}`,
  }));
  const tally = new Map();
  for (const { name } of shown) tally.set(name, (tally.get(name) || 0) + 1);
  const counts = Array.from(tally, ([name, count]) => ({ name, count, colour: colourOf(name) }));
  counts.sort((a, b) => (a.name === UNKNOWN) - (b.name === UNKNOWN) || b.count - a.count);
  const objects = found.length === 1 ? "1 object" : `${found.length} objects`;
  const total = objects + (tally.has(UNKNOWN) ? `, ${tally.get(UNKNOWN)} unknown` : "");
  return { found, counts, total: found.length ? total : "Nothing found", slider: Math.round(100 * threshold) };
}

Component({
  data: { busy: false, error: "", preview: "", source: "", total: "", found: [], counts: [], slider: 0 },

  methods: {
    async choose(event) {
      if (this.data.busy) return;
      try {
        const path = await api.choosePhoto(event.currentTarget.dataset.source);
        if (!path) return;
        this.setData({ busy: true, error: "", preview: "" });
        this.answer = await api.detect(path);
        const { preview, model, version, score_threshold: threshold } = this.answer;
        this.setData(present(this.answer, threshold));
        this.setData({ busy: false, preview, source: `Answered by ${model}, version ${version}.` });
      } catch (error) {
        this.setData({ busy: false, error: error.message });
      }
    },

    slide(event) {
      this.setData(present(this.answer, event.detail.value / 100));
    },
  },
});
