module.exports = {
  // The address of `shelfsight web`. A released program needs an allow-listed HTTPS domain.
  address: "http://127.0.0.1:8000",
  // Its SHELFSIGHT_API_KEY, if it has one. Whoever gets the program can read this.
  apiKey: "",
};
