// Runs the WebAssembly build of Perfetto's trace processor, in what it takes for a browser's worker.
// Usage: node trace_processor.js FOLDER < requests > responses. Both are a TraceProcessorRpcStream.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];
const requests = new Uint8Array(fs.readFileSync(0));
const port = { postMessage: (bytes) => process.stdout.write(bytes) };

globalThis.self = globalThis;
globalThis.location = { href: "" };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  open(_method, name) {
    this.response = fs.readFileSync(path.join(folder, name));
  }
  send() {}
};
delete globalThis.fetch;

vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
self.onmessage({ data: port });
// Nothing is left to do once it has started.
process.once("beforeExit", () => port.onmessage({ data: requests }));
