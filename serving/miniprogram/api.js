const config = require("./config");

// The path of a photo, or null if the user backs out.
function choosePhoto(source) {
  return new Promise((resolve, reject) => {
    wx.chooseMedia({
      count: 1,
      mediaType: ["image"],
      sourceType: [source],
      success: ({ tempFiles }) => resolve(tempFiles[0].tempFilePath),
      fail: ({ errMsg }) =>
        /cancel/.test(errMsg) ? resolve(null) : reject(new Error(`No photo was opened: ${errMsg}`)),
    });
  });
}

// The web app's answer, with every detection and an upright preview.
function detect(filePath) {
  const address = config.address.trim().replace(/\/+$/, "");
  const key = (config.apiKey || "").trim();
  return new Promise((resolve, reject) => {
    wx.uploadFile({
      url: `${address}/api/detect`,
      filePath,
      name: "image",
      header: key ? { Authorization: `Bearer ${key}` } : {},
      formData: { threshold: "0", preview: "1" },
      success({ statusCode, data }) {
        const answer = parse(data);
        if (answer.detections) resolve(answer);
        else if (statusCode === 401) reject(new Error("The server refused the apiKey of config.js."));
        else reject(new Error(answer.error || `The server answered ${statusCode}.`));
      },
      fail: ({ errMsg }) => reject(new Error(`Can't reach ${address}: ${errMsg}`)),
    });
  });
}

// uploadFile gives the body as a string, and a proxy's error page is no JSON.
function parse(text) {
  try {
    return JSON.parse(text) || {};
  } catch (error) {
    return {};
  }
}

module.exports = { choosePhoto, detect };
