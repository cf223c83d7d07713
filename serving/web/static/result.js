// Shows an answer of the API. Class and file names reach the page only as text.
const byId = (id) => document.getElementById(id);
const CROWD = 30;
let answer, threshold, colours;

export function showResult(newAnswer) {
  // A threshold that the user chose holds for the next photo too.
  if (!answer || threshold === answer.score_threshold) threshold = newAnswer.score_threshold;
  answer = newAnswer;
  const names = [...new Set(answer.detections.map(({ name }) => name))].sort();
  // Steps of the golden angle keep hues apart for any number of classes.
  colours = new Map(names.map((name, index) => [name, `hsl(${45 + index * 137.5} 90% 68%)`]));

  byId("photo").src = answer.preview;
  byId("photo").alt = `${answer.file}, with a box around each object that was found`;
  byId("frame").style.setProperty("--aspect", answer.width / answer.height);
  byId("version").textContent = `Answered by ${answer.model}, version ${answer.version}.`;
  byId("report").hidden = !answer.report;
  byId("report").href = answer.report ?? "";
  byId("threshold").value = threshold;
  setVisible(true);
  render();
}

export function hideResult() {
  setVisible(false);
}

function setVisible(visible) {
  byId("result").hidden = !visible;
  document.body.classList.toggle("has-result", visible);
}

function render() {
  const shown = answer.detections.filter(({ score }) => score >= threshold);
  const counts = new Map();
  for (const { name } of shown) counts.set(name, (counts.get(name) ?? 0) + 1);
  const mostFirst = [...counts].sort((a, b) => b[1] - a[1]);

  byId("total").textContent =
    shown.length ? `${shown.length} ${shown.length === 1 ? "object" : "objects"}` : "Nothing found";
  byId("threshold-value").textContent = threshold.toFixed(2);
  byId("counts").replaceChildren(...mostFirst.map(([name, count]) => row(name, count)));
  byId("detections").replaceChildren(...shown.map(({ name, score }) => row(name, score.toFixed(2))));
  byId("boxes").classList.toggle("crowded", shown.length > CROWD);
  byId("boxes").replaceChildren(...shown.map(outline).reverse()); // The best one lies on top.
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function row(name, value) {
  const item = element("li", element("span", name), element("b", value));
  item.style.setProperty("--colour", colours.get(name));
  return item;
}

function outline({ name, score, box: [xmin, ymin, xmax, ymax] }) {
  const box = element("div", element("span", `${name} ${score.toFixed(2)}`));
  const { width, height } = answer;
  box.className = "box";
  box.classList.toggle("at-top", ymin < 0.08 * height);
  box.classList.toggle("at-right", xmin + xmax > 1.4 * width);
  box.style.setProperty("--colour", colours.get(name));
  box.style.left = `${(100 * xmin) / width}%`;
  box.style.top = `${(100 * ymin) / height}%`;
  box.style.width = `${(100 * (xmax - xmin)) / width}%`;
  box.style.height = `${(100 * (ymax - ymin)) / height}%`;
  return box;
}

byId("threshold").addEventListener("input", ({ target }) => {
  threshold = target.valueAsNumber;
  render();
});
byId("labels").addEventListener("change", ({ target }) => {
  byId("boxes").classList.toggle("no-labels", !target.checked);
});
