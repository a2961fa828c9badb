// Does three times the work in post as in audit. Usage: ledger.js MODE SECONDS
const zlib = require("node:zlib");
const crypto = require("node:crypto");

function mix(x) {
  return Math.imul(x ^ (x >>> 7), 0x2545f491);
}

let sink = 1;

function spin(rounds) {
  let x = sink;
  for (let round = 0; round < rounds; round++) {
    for (let i = 0; i < 5000; i++) x = mix(mix(mix(mix(x))));
  }
  sink = x;
}

class Ledger {
  post() {
    spin(3 * 60); // post's call
  }

  audit() {
    spin(60);
  }
}

function compress() {
  zlib.deflateSync(crypto.randomBytes(1 << 18));
  crypto.pbkdf2Sync("a", "b", 5000, 32, "sha256");
}

const ledger = new Ledger();
const end = performance.now() + 1000 * Number(process.argv[3]);
while (performance.now() < end) {
  if (process.argv[2] === "native") {
    compress();
  } else {
    ledger.post();
    ledger.audit();
  }
}
