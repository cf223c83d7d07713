const api = require("../../api");

const percent = (part, whole) => `${((100 * part) / whole).toFixed(2)}%`;

// What the template shows of an answer at a threshold.
function present({ detections, width, height }, threshold) {
  const names = Array.from(new Set(detections.map(({ name }) => name))).sort();
  const shown = detections.filter(({ score }) => score >= threshold);
  const found = shown.map(({ name, score, box: [xmin, ymin, xmax, ymax] }, id) => ({
    id,
    name,
    score: score.toFixed(2),
    colour: `hsl(${(45 + names.indexOf(name) * 137.5) % 360}, 90%, 68%)`,
    place:
      `left: ${percent(xmin, width)}; top: ${percent(ymin, height)}; ` +
      `width: ${percent(xmax - xmin, width)}; height: ${percent(ymax - ymin, height)}`,
  }));
  const total = found.length === 1 ? "1 object" : `${found.length} objects`;
  return { found, total: found.length ? total : "Nothing found", slider: Math.round(100 * threshold) };
}

Component({
  data: { busy: false, error: "", preview: "", source: "", total: "", found: [], slider: 0 },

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
