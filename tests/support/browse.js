// Usage: node browse.js PLAYWRIGHT CHROMIUM URL <BODY
// The other half of browse() in readers.py.
const fs = require("fs");

const [playwright, executablePath, url] = process.argv.slice(2);
const AsyncFunction = (async () => {}).constructor;
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND",
];

async function main() {
  const body = new AsyncFunction("page", fs.readFileSync(0, "utf8"));
  const browser = await require(playwright).chromium.launch({ executablePath, args });
  const problems = [];
  try {
    const page = await browser.newPage({ viewport: { width: 1000, height: 600 }, offline: true });
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("dialog", (dialog) => {
      problems.push(`a dialog: ${dialog.message()}`);
      dialog.dismiss();
    });
    page.on("request", (request) => {
      if (!/^(file|data|blob):/.test(request.url())) problems.push(`a request: ${request.url()}`);
    });
    await page.goto(url);
    console.log(JSON.stringify({ result: await body(page), problems }));
  } finally {
    await browser.close();
  }
}

main();
