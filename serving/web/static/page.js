// Takes photos from the picker, a drop or a paste, and has them detected one after the other.
import { byId, element } from "./elements.js";
import { addResult, clearResults } from "./result.js";

const { api, maxBytes } = document.querySelector("main").dataset;
let latest = new AbortController();
let unanswered = [];

async function upload(file, signal) {
  if (file.size > maxBytes) throw new Error(`The file is larger than ${maxBytes / 2 ** 20} MB.`);
  const body = new FormData();
  body.append("image", file);
  body.append("threshold", "0"); // The slider filters, with no further request.
  body.append("preview", "1");
  const response = await fetch(api, { method: "POST", body, signal }).catch(() => {
    throw new Error("The photo could not be sent. Check the connection.");
  });
  if (response.status === 401) throw new Error("You are signed out. Load this page again.");
  const answer = await response.json().catch(() => ({})); // A proxy's error page is no JSON.
  if (!answer.detections) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return { ...answer, file: file.name };
}

async function detect(files) {
  latest.abort(); // A slow answer must not join those of later photos.
  const { signal } = (latest = new AbortController());
  const failures = new Map();
  unanswered = [...files];
  showErrors(failures);
  for (const [index, file] of files.entries()) {
    showProgress(`Looking at ${file.name}${files[1] ? `, ${index + 1} of ${files.length}` : ""}…`);
    try {
      const answer = await upload(file, signal);
      if (signal.aborted) return;
      addResult(answer);
      unanswered = unanswered.filter((other) => other !== file);
    } catch (error) {
      if (signal.aborted) return;
      failures.set(error.message, [...(failures.get(error.message) ?? []), file.name]);
    }
  }
  showProgress("");
  showErrors(failures);
}

function start(files) {
  clearResults();
  detect([...files]);
}

function showProgress(text) {
  byId("progress").textContent = text;
  byId("cancel").hidden = !text;
}

// `failures` maps each message to its files. Backticks in a message mark a command.
function showErrors(failures) {
  const lines = [...failures].map(([message, names]) => {
    const parts = message.split("`").map((part, index) => (index % 2 ? element("code", part) : part));
    return element("span", names.length ? element("b", `${names.join(", ")}: `) : "", ...parts);
  });
  byId("error").replaceChildren(...lines);
  byId("retry").hidden = !(lines.length && unanswered.length);
  if (lines.length) byId("error").scrollIntoView({ block: "nearest" });
}

byId("retry").addEventListener("click", () => detect(unanswered));
byId("cancel").addEventListener("click", () => {
  latest.abort();
  showProgress("");
  showErrors(new Map([["Cancelled.", unanswered.map(({ name }) => name)]]));
});

for (const [button, input] of [[byId("choose"), byId("file")], [byId("take"), byId("camera")]]) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) start(input.files);
    input.value = ""; // So that the same file can be chosen again.
  });
}

document.addEventListener("paste", ({ clipboardData }) => {
  if (clipboardData.files.length) start(clipboardData.files);
});
document.addEventListener("dragstart", (event) => event.preventDefault()); // Our own pictures stay put.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer.files.length) start(event.dataTransfer.files);
  else showErrors(new Map([["That is no file. Save the picture first, or copy and paste it.", []]]));
});
