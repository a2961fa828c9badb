// Spends its time in grind.
function grind(x) {
  for (let i = 0; i < 1e6; i++) x = (Math.imul(x, 1103515245) + (x >>> 7)) | 0;
  return x;
}

let x = 1;
for (let round = 0; round < 400; round++) x = grind(x);
