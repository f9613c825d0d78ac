// Runs every browser test in one process, so that they share a browser. `node FILE.test.mjs` runs one file.
import { readdirSync } from "node:fs";

const files = readdirSync(new URL(".", import.meta.url)).filter((name) => name.endsWith(".test.mjs"));
// As one module, or the harness could end between two files.
const imports = files.map((name) => `import ${JSON.stringify(new URL(name, import.meta.url))};`).join("");
await import(`data:text/javascript,${encodeURIComponent(imports)}`);
