// Shows the answers of the API: one photo at a time, and the counts of all.
import { colourOf, scoreText, showBoxes } from "./boxes.js";
import { countsOf, saveCsv, saveJson, savePicture } from "./downloads.js";
import { byId, element } from "./elements.js";

const ZOOMS = [1, 2, 3, 5, 8];
let answers = [];
let current = 0;
let chosenThreshold = null; // The user's holds for later photos too. Otherwise each answer has its own.
let zoom = 0;

export function addResult(answer) {
  answers.push(answer);
  setVisible(true);
  if (answers.length === 1) select(0);
  else render();
}

export function clearResults() {
  answers = [];
  setVisible(false);
}

function setVisible(visible) {
  byId("result").hidden = !visible;
  document.body.classList.toggle("has-result", visible);
}

const above = (answer, threshold) => answer.detections.filter(({ score }) => score >= threshold);
const filtered = () =>
  answers.map((answer) => ({ ...answer, detections: above(answer, chosenThreshold ?? answer.score_threshold) }));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function select(index) {
  const answer = answers[(current = index)];
  byId("photo").src = answer.preview;
  byId("photo").alt = `${answer.file}, with a box around each object that was found`;
  byId("file-name").textContent = answer.file;
  byId("frame").style.setProperty("--aspect", answer.width / answer.height);
  byId("version").textContent = `Answered by ${answer.model}, version ${answer.version}.`;
  byId("report").hidden = !answer.report;
  byId("report").href = answer.report ?? "";
  setZoom(0);
  render();
}

function render() {
  const shown = filtered();
  const all = shown.flatMap(({ detections }) => detections);
  const own = answers[current].score_threshold;
  const where = answers[1] ? ` in ${counted(answers.length, "photo")}` : "";
  byId("total").textContent = (all.length ? counted(all.length, "object") : "Nothing found") + where;
  byId("threshold").value = chosenThreshold ?? own;
  byId("threshold-value").textContent = (chosenThreshold ?? own).toFixed(2);

  const hidden = answers.flatMap((answer) => above(answer, answer.score_threshold)).length - all.length;
  byId("changed").hidden = chosenThreshold === null;
  byId("hidden-count").textContent = hidden > 0 ? `Your threshold hides ${counted(hidden, "object")}.` : "";
  byId("reset").textContent = `Back to the model's ${own.toFixed(2)}`;

  const { detections } = shown[current];
  byId("counts").replaceChildren(...countsOf(all).map(([name, count]) => row(name, count)));
  byId("detections").replaceChildren(...detections.map(({ name, score }) => row(name, scoreText(score))));
  byId("photos").replaceChildren(...(answers[1] ? shown.map(tab) : []));
  showBoxes(detections, answers[current]);
}

function row(name, value) {
  const item = element("li", element("span", name), element("b", value));
  item.style.setProperty("--colour", colourOf(name));
  return item;
}

function tab({ file, detections }, index) {
  const button = element("button", element("span", file), element("b", detections.length));
  Object.assign(button, { className: "plain", title: file, ariaPressed: String(index === current) });
  button.addEventListener("click", () => {
    select(index);
    byId("photos").children[index].focus();
  });
  return button;
}

// The middle of the view stays where it is.
function setZoom(step) {
  const view = byId("view");
  const x = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  const y = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
  zoom = Math.max(0, Math.min(step, ZOOMS.length - 1));
  byId("frame").style.setProperty("--zoom", ZOOMS[zoom]);
  view.scrollTo(x * view.scrollWidth - view.clientWidth / 2, y * view.scrollHeight - view.clientHeight / 2);
}

function setThreshold(threshold) {
  chosenThreshold = threshold;
  render();
}

const onClick = (id, action) => byId(id).addEventListener("click", action);
byId("threshold").addEventListener("input", ({ target }) => setThreshold(target.valueAsNumber));
onClick("reset", () => setThreshold(null));
onClick("zoom-in", () => setZoom(zoom + 1));
onClick("zoom-out", () => setZoom(zoom - 1));
onClick("save-csv", () => saveCsv(filtered()));
onClick("save-json", () => saveJson(filtered()));
onClick("save-picture", () => savePicture(filtered()[current], byId("photo"), byId("labels").checked));
onClick("labels", ({ target }) => byId("boxes").classList.toggle("no-labels", !target.checked));
