// Spends its time in outer > Array.prototype.map > middle > leaf, each compiled on its own.
// It goes on while the file "hold" exists.
import fs from "node:fs";

function leaf(n) {
  let x = 0;
  for (let i = 0; i < n; i++) x = (x * 31 + i) | 0;
  return x;
}
function middle(n) {
  return leaf(n) + 1;
}
function outer() {
  return [200000, 200001].map(middle).length;
}
for (let round = 0; round < 50 || fs.existsSync("hold"); round++) outer();
