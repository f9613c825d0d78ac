// node mcp-client.mjs ERA CALLS COMMAND...: drives an MCP server with an official client, for tests/assist.
// CALLS is a JSON list of [tool, arguments]. It prints what came of each, and of the calls that it cancels.
const [era, calls, command, ...args] = process.argv.slice(2);
const isStateless = era === "stateless";
const home = isStateless ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client";
const { Client } = await import(isStateless ? home : `${home}/index.js`);
const { StdioClientTransport } = await import(`${home}/stdio${isStateless ? "" : ".js"}`);

const client = new Client(
  { name: "test", version: "1" },
  isStateless ? { versionNegotiation: { mode: "auto" } } : {},
);
const faults = [];
client.onerror = (error) => faults.push(error.message);
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const { tools } = await client.listTools();
const results = [];
for (const [name, values, timeout] of JSON.parse(calls)) {
  const options = isStateless ? [{ timeout }] : [undefined, { timeout }];
  results.push(
    await client
      .callTool({ name, arguments: values }, ...options)
      .catch((error) => ({ code: error.code, message: error.message })),
  );
}
const version = client.getNegotiatedProtocolVersion?.() ?? null;
console.log(JSON.stringify({ server: client.getServerVersion(), version, tools, results, faults }));
await client.close();
