// Spends its time in outer > Array.prototype.map > middle > leaf, each compiled on its own.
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
for (const end = Date.now() + 1000; Date.now() < end;) outer();
