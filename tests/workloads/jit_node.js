// Spins in two functions, and says "ready" once they have had time to be compiled.
function hotLeaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function hotCaller(milliseconds) {
  let sum = 0;
  for (const end = Date.now() + milliseconds; Date.now() < end; ) sum += hotLeaf(100000);
  return sum;
}

hotCaller(200);
require("fs").writeSync(1, "ready\n");
hotCaller(60000);
