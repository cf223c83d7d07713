// Takes a photo from the picker, a drop or a paste, and has it detected.
import { hideResult, showResult } from "./result.js";

const byId = (id) => document.getElementById(id);
const maxBytes = Number(document.body.dataset.maxBytes);
let latest = new AbortController();

async function upload(file, signal) {
  if (file.size > maxBytes) throw new Error(`The file is larger than ${maxBytes / 2 ** 20} MB.`);
  const body = new FormData();
  body.append("image", file);
  body.append("threshold", "0"); // The slider filters, with no further request.
  body.append("preview", "1");
  const response = await fetch(document.body.dataset.api, { method: "POST", body, signal }).catch(() => {
    throw new Error("The photo could not be sent. Check the connection and try again.");
  });
  const answer = await response.json().catch(() => ({})); // A proxy's error page is no JSON.
  if (!answer.detections) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return answer;
}

async function detect(file) {
  latest.abort(); // A slow answer must not replace that of a later photo.
  const { signal } = (latest = new AbortController());
  byId("error").textContent = "";
  byId("progress").textContent = `Looking at ${file.name}…`;
  try {
    showResult(await upload(file, signal));
  } catch (error) {
    if (signal.aborted) return;
    hideResult();
    byId("error").textContent = error.message;
  }
  byId("progress").textContent = "";
}

for (const [button, input] of [[byId("choose"), byId("file")], [byId("take"), byId("camera")]]) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) detect(input.files[0]);
    input.value = ""; // So that the same file can be chosen again.
  });
}

document.addEventListener("paste", ({ clipboardData }) => {
  if (clipboardData.files.length) detect(clipboardData.files[0]);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer.files.length) detect(event.dataTransfer.files[0]);
  else byId("error").textContent = "That is no file. Save the picture first, or copy and paste it.";
});
