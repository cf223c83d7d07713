// Plays the steps in argv[2] on the mini program's page, and prints what it shows after each.
const fs = require("fs");
const path = require("path");
const { JSDOM } = require("jsdom");

const { window } = new JSDOM("<!doctype html><body></body>", { pretendToBeVisual: true });
const { document, Event, CustomEvent, TouchEvent } = window;
Object.assign(global, { window, document, Event, CustomEvent, TouchEvent });
const simulate = require("miniprogram-simulate");

const root = path.resolve(__dirname, "../../../serving/miniprogram");
const config = require(path.join(root, "config.js"));

// As in WeChat: a real multipart request, and the reply's body as a string.
wx.uploadFile = async ({ url, filePath, name, formData, header, success, fail }) => {
  const body = new FormData();
  for (const [key, value] of Object.entries(formData)) body.append(key, value);
  body.append(name, new Blob([fs.readFileSync(filePath)]), path.basename(filePath));
  const response = await fetch(url, { method: "POST", body, headers: header }).catch(() => null);
  if (response) success({ statusCode: response.status, data: await response.text() });
  else fail({ errMsg: "uploadFile:fail connection refused" });
};

async function play(page, { tap, file, address, apiKey, slide }) {
  let sources = null;
  if (tap) {
    Object.assign(config, { address, apiKey });
    wx.chooseMedia = ({ sourceType, success, fail }) => {
      sources = sourceType;
      if (file) success({ tempFiles: [{ tempFilePath: file }] });
      else fail({ errMsg: "chooseMedia:fail cancel" });
    };
    page.querySelector(tap).dispatchEvent("tap");
  } else {
    page.querySelector(".slider").dispatchEvent("change", { detail: { value: slide } });
  }
  do await simulate.sleep(20);
  while (page.data.busy);

  const all = (name) => page.querySelectorAll(name).map(({ dom }) => dom);
  const texts = (name) => all(name).map((dom) => dom.textContent);
  return {
    sources,
    boxes: all(".box").map(({ style }) => [style.left, style.top, style.width, style.height]),
    photos: all(".photo").length,
    ...Object.fromEntries(["name", "count", "total", "source", "error"].map((n) => [n, texts(`.${n}`)])),
  };
}

async function main() {
  const [start] = require(path.join(root, "app.json")).pages;
  // WeChat's own template compiler is a program for x86 only.
  const compiler = process.arch === "x64" ? "official" : "simulate";
  const page = simulate.render(simulate.load(path.join(root, start), { rootPath: root, compiler }));
  page.attach(document.body);
  const screens = [];
  for (const step of JSON.parse(process.argv[2])) screens.push(await play(page, step));
  console.log(JSON.stringify(screens));
  window.close();
}

main();
