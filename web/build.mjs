// Bundles the page into one HTML file, for the executable to embed.
// Usage: node build.mjs HEADER PAGE POLICY DEPFILE
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const [headerPath, pagePath, policyPath, depfilePath] = process.argv.slice(2);
const web = fileURLToPath(new URL(".", import.meta.url));
const hash = (text) => createHash("sha256").update(text).digest("base64");

const { outputFiles, metafile } = await build({
  absWorkingDir: web,
  entryPoints: ["src/main.tsx"],
  outdir: "bundle",
  write: false,
  bundle: true,
  minify: true,
  keepNames: true,
  metafile: true,
  target: "es2022",
  loader: { ".svg": "dataurl" },
}).catch(() => process.exit(1));

const output = (ending) => outputFiles.find((file) => file.path.endsWith(ending))?.text ?? "";
const script = output(".js");
const style = output(".css");
const policy = [
  "default-src 'none'",
  `script-src 'sha256-${hash(script)}'`,
  `style-src 'sha256-${hash(style)}'`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");
const parts = {
  policy: `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
  style: `<style>${style}</style>`,
  script: `<script type="module">${script}</script>`,
};
const template = readFileSync(resolve(web, "index.html"), "utf8");
const page = template.replace(/<!-- (policy|style|script) -->/g, (_, name) => parts[name]);

writeFileSync(pagePath, page);
writeFileSync(policyPath, policy);
writeFileSync(
  headerPath,
  `#define WEB_PAGE_PATH "${pagePath}"\n#define WEB_POLICY_PATH "${policyPath}"\n/* ${hash(page)} */\n`,
);
const sources = Object.keys(metafile.inputs).map((path) => resolve(web, path).replaceAll(" ", "\\ "));
writeFileSync(depfilePath, `${headerPath}: ${sources.join(" ")}\n`);
