// Files of what the page shows. Each answer holds only the detections above the chosen threshold.
import { CROWD, colourOf, scoreText } from "./boxes.js";
import { element } from "./elements.js";

export function countsOf(detections) {
  const counts = new Map();
  for (const { name } of detections) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

export function saveJson(answers) {
  const plain = answers.map(({ preview, report, ...answer }) => answer);
  save(new Blob([JSON.stringify(plain)]), "detections.json");
}

// As `predict --csv` writes it. A spreadsheet would run a cell that starts with = as a formula.
export function saveCsv(answers) {
  const cell = (text) => `"${text.replace(/^\s*[=+\-@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`;
  const rows = answers.flatMap(({ file, detections }) =>
    (detections.length ? countsOf(detections) : [["", 0]]).map(([name, n]) => `${cell(file)},${cell(name)},${n}\r\n`),
  );
  save(new Blob(["\ufefffile,name,count\r\n", ...rows]), "counts.csv");
}

export function savePicture({ file, width, detections }, photo, withLabels) {
  const canvas = Object.assign(element("canvas"), { width: photo.naturalWidth, height: photo.naturalHeight });
  const pen = canvas.getContext("2d");
  const crowded = detections.length > CROWD;
  const size = Math.max(12, Math.max(canvas.width, canvas.height) / (crowded ? 130 : 45));
  pen.drawImage(photo, 0, 0);
  Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, lineWidth: Math.max(2, size / 7), textBaseline: "top" });
  for (const { name, score, box } of [...detections].reverse()) {
    const [left, top, right, bottom] = box.map((corner) => (corner * canvas.width) / width);
    pen.strokeStyle = pen.fillStyle = colourOf(name);
    pen.strokeRect(left, top, right - left, bottom - top);
    if (!withLabels) continue;
    const text = crowded ? name : `${name} ${scoreText(score)}`;
    const room = Math.min(pen.measureText(text).width + 4, crowded ? right - left : canvas.width);
    const x = Math.min(left, canvas.width - room);
    pen.fillRect(x, top, room, 1.2 * size);
    pen.fillStyle = "#111";
    pen.fillText(text, x + 2, top + 0.1 * size, room - 4);
  }
  canvas.toBlob((blob) => save(blob, `${file.replace(/\.\w+$/, "")}-drawn.jpg`), "image/jpeg", 0.92);
}

function save(blob, download) {
  const href = URL.createObjectURL(blob);
  Object.assign(element("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
