// The address of `shelfsight web`. A released program needs an allow-listed HTTPS domain.
module.exports = { address: "http://127.0.0.1:8000" };
