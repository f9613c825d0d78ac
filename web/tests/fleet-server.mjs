// A `gputap server` for the console's tests, and stand-ins for the thousand machines that we lack.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { GPUTAP, gputap, scratch } from "./harness.mjs";

/**
 * A port that stays ours between a server's kill and its next start. An idle connection holds it: Linux then
 * gives it to no one who asks for a free one, but a server may listen there.
 */
async function reservePort() {
  const listener = createServer((accepted) => accepted.unref()).listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  connect(port, "127.0.0.1").unref();
  await once(listener, "connection");
  listener.close();
  return port;
}

export class Server {
  /** `run` starts a command, as a Machine's `spawn` does. */
  constructor(name, options = [], run = ([program, ...words], how) => spawn(program, words, how)) {
    Object.assign(this, { state: join(scratch, `fleet-${name}`), options, run });
  }

  /** Again on the same port, after a kill. */
  async start() {
    this.port ??= await reservePort();
    const words = [
      "server",
      "--state",
      this.state,
      "--port",
      `${this.port}`,
      "--no-local-agent",
      ...this.options,
    ];
    this.child = this.run([GPUTAP, ...words], { stdio: ["ignore", "pipe", "pipe"] });
    process.on("exit", () => this.child.kill());
    this.ended = once(this.child, "close");
    let said = "";
    this.child.stderr.on("data", (text) => (said += text));
    for await (const line of createInterface(this.child.stdout)) {
      const { origin, searchParams } = new URL(line);
      return Object.assign(this, { origin, token: searchParams.get("token") ?? this.token });
    }
    throw new Error(`gputap server printed no URL: ${said}`);
  }

  async kill() {
    this.child.kill("SIGKILL");
    await this.ended;
  }

  tokens(...words) {
    return gputap("token", ...words, "--state", this.state);
  }

  async mint(role, ...names) {
    const options = names.flatMap((name) => ["--name", name]);
    return (await this.tokens("create", "--role", role, ...options)).trim().split("\n");
  }

  /** The page, as the operator. */
  link(hash = "") {
    return `${this.origin}/?token=${this.token}${hash}`;
  }

  async call(method, path, body, token = this.token) {
    const asking = request(`${this.origin}/api/v1${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}` },
    });
    const [reply] = await once(asking.end(JSON.stringify(body)), "response");
    const said = await json(reply);
    if (reply.statusCode >= 300) throw new Error(`${method} ${path}: ${said.error}`);
    return said;
  }

  /**
   * Connects as an agent does, until the server ends, and records nothing. `progressOf` gives what it says of an
   * order. It resolves once the node is listed.
   */
  async standIn(instance, token, { cards = [], processes = [], progressOf = () => ({ state: "armed" }) }) {
    const call = (method, path, body) => this.call(method, `/agent${path}`, body, token);
    const poll = (revision) => call("POST", "/poll", { revision, host: instance, version: "0.1", run: "1" });
    let now = await poll(0);
    await call("PUT", "/inventory", { cards });
    const serve = async () => {
      for (;;) {
        now = await poll(now.revision);
        if (now.wants_processes) await call("PUT", "/inventory", { processes });
        for (const { order } of now.captures)
          await call("PUT", `/captures/${order.capture}/progress`, progressOf(order)).catch(() => {});
      }
    };
    serve().catch(() => {});
  }
}

export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
export const box = (page, name) => page.getByRole("checkbox", { name, exact: true });
export const tab = (page, name) =>
  page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });
export const row = (page, table, hasText) => page.locator(`[data-table=${table}] [data-row]`, { hasText });

/** With GPUTAP_SHOTS naming a folder, saves the page there in both themes, for a look and for the docs. */
export async function shoot(page, name) {
  for (const colorScheme of process.env.GPUTAP_SHOTS ? ["dark", "light"] : []) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`:root[data-theme=${colorScheme}]`).waitFor();
    await page.screenshot({ path: join(process.env.GPUTAP_SHOTS, `${name}-${colorScheme}.png`) });
  }
}
